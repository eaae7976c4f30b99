<?php

declare(strict_types=1);

namespace Joblock\Laravel;

/**
 * A file in a directory store that says which application has a prefix. Two installations of one
 * product on a host have the same APP_NAME, and only the first may keep it.
 *
 * An application is known by several marks, of which one must match: a deploy may change any one.
 * Warnings are silenced because Laravel would throw them, and the store may be missing or read-only.
 *
 * @internal
 */
final class PrefixClaim
{
    private readonly string $file;

    /** @param list<string> $marks */
    public function __construct(private readonly string $store, string $prefix, private readonly array $marks)
    {
        $this->file = "$store/joblock.prefix-$prefix";
    }

    /** Takes the prefix if it is free, and answers whether no other application has it. */
    public function take(): bool
    {
        if ($this->owner() === []) {
            // Of two applications that start in the same moment, only one can make the link.
            $this->write(fn (string $draft): bool => function_exists('link') && @link($draft, $this->file));
        }
        $owner = $this->owner();
        if ($owner !== [] && array_intersect($owner, $this->marks) === []) {
            return false;
        }
        if ($owner !== $this->marks) {
            $this->write(fn (string $draft): bool => @rename($draft, $this->file));
        }
        return true;
    }

    /** @return list<string> */
    private function owner(): array
    {
        $text = @is_file($this->file) ? @file_get_contents($this->file) : '';
        return preg_split('/\s+/', (string) $text, flags: PREG_SPLIT_NO_EMPTY);
    }

    /** @param callable(string): bool $putInPlace */
    private function write(callable $putInPlace): void
    {
        if (!@is_dir($this->store)) {
            return;
        }
        $draft = "$this->file." . bin2hex(random_bytes(8));
        if (@file_put_contents($draft, implode(' ', $this->marks) . "\n")) {
            @chmod($draft, 0644);
            $putInPlace($draft);
        }
        @unlink($draft);
    }
}
