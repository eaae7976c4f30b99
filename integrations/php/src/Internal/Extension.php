<?php

declare(strict_types=1);

namespace Joblock\Internal;

use RuntimeException;

/** @internal */
final class Extension
{
    public static function requireFor(string $user): void
    {
        if (!function_exists('Joblock\last_refusal')) {
            throw new RuntimeException(
                "$user needs the joblock PHP extension, 0.2 or later, which is not loaded. "
                . 'Install it, and add extension=joblock to php.ini.',
            );
        }
    }
}
