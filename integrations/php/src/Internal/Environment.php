<?php

declare(strict_types=1);

namespace Joblock\Internal;

use InvalidArgumentException;

/** @internal */
final class Environment
{
    /** JOBLOCK_STORE as Symfony sees it. Its Dotenv fills $_ENV, which the extension cannot read. */
    public static function store(): ?string
    {
        $store = ($_ENV['JOBLOCK_STORE'] ?? $_SERVER['JOBLOCK_STORE'] ?? null) ?: null;
        // cron and the web server start in different directories, and would each get a store.
        if ($store !== null && !str_starts_with($store, '/') && !str_contains($store, '://')) {
            throw new InvalidArgumentException(
                'JOBLOCK_STORE must be an absolute directory or a database URL, with no %parameter% in it.',
            );
        }
        return $store;
    }
}
