<?php

declare(strict_types=1);

namespace Joblock\Internal;

use RuntimeException;

/** @internal */
final class Extension
{
    public static function isLoaded(): bool
    {
        return function_exists('Joblock\version');
    }

    public static function requireFor(string $user): void
    {
        if (!self::isLoaded()) {
            throw new RuntimeException(
                "$user needs the joblock PHP extension, 0.3 or later, which is not loaded. "
                . 'Install it, and add extension=joblock to php.ini.',
            );
        }
    }
}
