<?php

Joblock\with_lock(
    'demo',
    function (): void {
        printf("PHP     runs the job as pid %d\n", getmypid());
        sleep(2);
    },
    fn (array $holder): int => printf("PHP     skips: pid %s has it\n", $holder['pid'] ?? '?'),
);
