<?php

declare(strict_types=1);

namespace Joblock\Laravel;

/**
 * The jobs in the store, reached through the extension or the command: an application may have only one.
 * Options are named as the extension's arguments are.
 *
 * @internal
 */
interface Jobs
{
    /**
     * @param array<string, mixed> $options
     * @return array<string, mixed>
     */
    public function status(string $name, array $options): array;

    /** @return list<array<string, mixed>> */
    public function statuses(): array;

    /** @param array<string, mixed> $options */
    public function declare(string $name, array $options): void;

    /**
     * Whether a look shows that a run would be refused. It is then counted as a refused run is.
     *
     * @param array<string, mixed> $options
     */
    public function refuses(string $name, array $options): bool;
}
