<?php

declare(strict_types=1);

namespace Joblock\Internal;

use Joblock\Lock;

/**
 * Fails a run that exit() leaves, which runs destructors but no `finally`. Symfony answers TERM with
 * exit(0), and joblock would take that for the work's own word that it is done.
 *
 * @internal
 */
final class Unfinished
{
    public function __construct(private ?Lock $run, private readonly string $error)
    {
    }

    public function __destruct()
    {
        $this->run?->fail($this->error);
    }

    public function dismiss(): void
    {
        $this->run = null;
    }
}
