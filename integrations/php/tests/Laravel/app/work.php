<?php

declare(strict_types=1);

use Illuminate\Console\Scheduling\Event;

function note(string $text): void
{
    file_put_contents(__DIR__ . '/notes', "$text\n", FILE_APPEND);
}

/** Stays inside for as long as the file `hold` is there. */
function work(string $text = 'work'): void
{
    note($text);
    while (file_exists(__DIR__ . '/hold')) {
        usleep(5000);
    }
}

function prune(): void
{
    work('prune');
}

function noting(Event $event): Event
{
    return $event->onSuccess(fn () => note('success'))->onFailure(fn () => note('failure'));
}
