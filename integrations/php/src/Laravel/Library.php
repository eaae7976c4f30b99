<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use function Joblock\declare_job;
use function Joblock\foresee;
use function Joblock\status;
use function Joblock\statuses;

/**
 * The extension.
 *
 * @internal
 */
final class Library implements Jobs
{
    public function __construct(private readonly Settings $settings)
    {
    }

    public function status(string $name, array $options): array
    {
        return status($name, ...$options, store: $this->settings->store);
    }

    public function statuses(): array
    {
        return statuses(store: $this->settings->store);
    }

    public function declare(string $name, array $options): void
    {
        declare_job($name, ...$options, store: $this->settings->store);
    }

    public function refuses(string $name, array $options): bool
    {
        return foresee($name, ...$options, store: $this->settings->store);
    }
}
