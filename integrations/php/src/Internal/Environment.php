<?php

declare(strict_types=1);

namespace Joblock\Internal;

/**
 * The variables as Symfony sees them: its Dotenv fills $_ENV, and not the process's environment.
 *
 * @internal
 */
final class Environment
{
    /**
     * What goes in front of a name, so that no other application has it.
     *
     * @param bool $isOwn Whether the application chose the name for joblock, and so knows it to be its own.
     */
    public static function prefix(bool $isOwn): string
    {
        $chosen = self::variable('JOBLOCK_PREFIX');
        if ($chosen !== null) {
            return "$chosen:";
        }
        $environment = self::variable('APP_ENV') ?? 'prod';
        $isProduction = in_array($environment, ['prod', 'production'], true);
        if ($isProduction && $isOwn) {
            return '';
        }
        // The secret is the same on each of an application's servers, and in each release.
        $secret = self::variable('APP_SECRET');
        if ($secret !== null) {
            return "$environment-" . Name::digest($secret) . ':';
        }
        return $isProduction ? '' : "$environment:";
    }

    private static function variable(string $name): ?string
    {
        return ($_ENV[$name] ?? $_SERVER[$name] ?? null) ?: null;
    }
}
