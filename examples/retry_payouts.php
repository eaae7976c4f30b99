<?php

// A cron script that retries failed payouts. Two runs at once would pay people twice.
//
//     php retry_payouts.php QUEUE_DIRECTORY
//
// Each file in the queue is one payout. The crontab beside this starts it every minute.

declare(strict_types=1);

function pay(string $file): void
{
    $payout = json_decode((string) file_get_contents($file), true, flags: JSON_THROW_ON_ERROR);
    printf("paid %d to account %s\n", $payout['cents'], $payout['account']);
    rename($file, "$file.paid");
}

function retry_payouts(string $queue): int
{
    $files = glob("$queue/*.json") ?: [];
    array_map(pay(...), $files);
    return count($files);
}

if ($argc !== 2) {
    fwrite(STDERR, "usage: php retry_payouts.php QUEUE_DIRECTORY\n");
    exit(2);
}

// An exception is recorded as a failure, and then goes on as usual.
echo Joblock\with_lock(
    'retry-payouts',
    fn (): string => retry_payouts($argv[1]) . " payouts retried\n",
    onBusy: fn (array $holder): string => 'still running as pid ' . ($holder['pid'] ?? '?') . "\n",
    stalledAfter: '30m',
    overdueAfter: '2h',
);
