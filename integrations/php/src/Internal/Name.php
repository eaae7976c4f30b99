<?php

declare(strict_types=1);

namespace Joblock\Internal;

/** @internal */
final class Name
{
    /** Under joblock's limit of 512 bytes, with room for a slot's number. */
    private const MOST_BYTES = 500;

    /** Any text as a job's name. What joblock would refuse is shortened, and ends in a digest. */
    public static function from(string $text): string
    {
        if (strlen($text) <= self::MOST_BYTES && preg_match('/\A\P{Cc}+\z/u', $text) === 1) {
            return $text;
        }
        $readable = preg_replace('/[^ -~]+/', '?', substr($text, 0, 100));
        return $readable . '~' . substr(hash('sha256', $text), 0, 32);
    }

    /** Stands in a name for text that may be long or secret. */
    public static function digest(#[\SensitiveParameter] string $text): string
    {
        return substr(hash('sha256', $text), 0, 12);
    }
}
