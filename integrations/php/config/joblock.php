<?php

declare(strict_types=1);

use Illuminate\Support\Str;

return [
    // A directory, or a database URL for several servers. Without one, Laravel keeps its own locks.
    'store' => env('JOBLOCK_STORE'),

    // Every job's name starts with this, so that applications can share a store.
    'prefix' => env('JOBLOCK_PREFIX') ?: Str::slug((string) env('APP_NAME')) ?: 'laravel',

    // The joblock command, if it is neither on PATH nor in /usr/local/bin.
    'binary' => env('JOBLOCK_BINARY'),

    // More flags of `joblock run` for every scheduled command, such as ['--keep-output'].
    'flags' => [],
];
