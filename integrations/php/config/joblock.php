<?php

declare(strict_types=1);

return [
    // A directory, or a database URL for several servers. Without one, Laravel keeps its own locks.
    'store' => env('JOBLOCK_STORE'),

    // Every job's name starts with this, so that applications can share a store. Without one,
    // it is made from the application's name and environment.
    'prefix' => env('JOBLOCK_PREFIX'),
    'application' => env('APP_NAME'),

    // The joblock command, if it is neither on PATH nor in /usr/local/bin.
    'binary' => env('JOBLOCK_BINARY'),

    // More flags of `joblock run` for every scheduled command, such as ['--keep-output'].
    'flags' => [],
];
