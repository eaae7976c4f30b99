<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use DateInterval;
use DateTimeImmutable;
use DateTimeInterface;
use Illuminate\Support\Str;

/**
 * Flags of the joblock command, each under its own name, so that `+` lets the first of two win.
 *
 * @internal
 */
final class Flags
{
    /**
     * @param array<string, mixed> $options Named as the extension's arguments are.
     * @return array<string, list<string>>
     */
    public static function fromOptions(array $options): array
    {
        $flags = [];
        foreach ($options as $option => $value) {
            $flag = '--' . Str::kebab($option);
            $flags[$flag] = match (true) {
                $option === 'record' => $value ? [] : ['--no-record'],
                $option === 'schedule' && $value === [] => ["$flag=none"],
                is_array($value) => array_map(fn (mixed $one): string => "$flag=" . self::text($one), $value),
                is_bool($value) => $value ? [$flag] : [],
                default => ["$flag=" . self::text($value)],
            };
        }
        return $flags;
    }

    /**
     * @param list<string> $words
     * @return array<string, list<string>>
     */
    public static function fromWords(array $words): array
    {
        [$flags, $flag] = [[], ''];
        foreach ($words as $word) {
            if (str_starts_with($word, '-')) {
                $flag = Str::before($word, '=');
            }
            $flags[$flag][] = $word;
        }
        return $flags;
    }

    /**
     * @param array<string, list<string>> $flags
     * @return list<string>
     */
    public static function toWords(array $flags): array
    {
        return array_merge(...array_values($flags));
    }

    private static function text(mixed $value): string
    {
        return (string) match (true) {
            $value instanceof DateInterval => (new DateTimeImmutable('@0'))->add($value)->getTimestamp(),
            $value instanceof DateTimeInterface => $value->getTimestamp(),
            $value === INF => 'inf',
            default => $value,
        };
    }
}
