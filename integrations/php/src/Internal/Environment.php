<?php

declare(strict_types=1);

namespace Joblock\Internal;

/** @internal */
final class Environment
{
    /** JOBLOCK_STORE as Symfony sees it. Its Dotenv fills $_ENV, which the extension cannot read. */
    public static function store(): ?string
    {
        return ($_ENV['JOBLOCK_STORE'] ?? $_SERVER['JOBLOCK_STORE'] ?? null) ?: null;
    }
}
