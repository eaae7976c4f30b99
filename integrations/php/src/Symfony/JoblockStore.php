<?php

declare(strict_types=1);

namespace Joblock\Symfony;

use Joblock\Internal\Environment;
use Joblock\Internal\Extension;
use Joblock\Internal\Name;
use Joblock\Internal\Unfinished;
use Joblock\Lock;
use Symfony\Component\Lock\BlockingSharedLockStoreInterface;
use Symfony\Component\Lock\BlockingStoreInterface;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\LockStorageException;
use Symfony\Component\Lock\Key;

/** A store for Symfony's Lock component. A lock lasts until it is released or its holder ends. */
final class JoblockStore implements BlockingStoreInterface, BlockingSharedLockStoreInterface
{
    private readonly ?string $store;
    private readonly string $prefix;
    /** Under this a Key has its lock, and whether that is shared. A CombinedStore shares its Keys. */
    private readonly string $stateName;

    /**
     * @param ?string $store A directory or a database URL. The default is JOBLOCK_STORE, also from .env.
     * @param string $prefix Goes in front of every resource's name.
     * @param bool $record Whether to record each holder as a run. Only for a fixed set of names.
     *     A run is complete only if the work itself calls release().
     */
    public function __construct(
        #[\SensitiveParameter] ?string $store = null,
        string $prefix = '',
        private readonly bool $record = false,
    ) {
        Extension::requireFor('JoblockStore');
        $this->store = $store ?: null;
        $this->prefix = Environment::prefix(isOwn: $prefix !== '') . $prefix;
        $this->stateName = self::class . hash('sha256', "$this->store\0$prefix");
    }

    public function save(Key $key): void
    {
        $this->lock($key, shared: false, wait: 0);
    }

    public function waitAndSave(Key $key): void
    {
        $this->lock($key, shared: false, wait: INF);
    }

    public function saveRead(Key $key): void
    {
        $this->lock($key, shared: true, wait: 0);
    }

    public function waitAndSaveRead(Key $key): void
    {
        $this->lock($key, shared: true, wait: INF);
    }

    /** Nothing expires, but a database can lose a lock, and refresh() is how a holder asks. */
    public function putOffExpiration(Key $key, float $ttl): void
    {
        if (!$this->exists($key)) {
            throw new LockConflictedException("The lock \"$key\" is not held.");
        }
    }

    public function exists(Key $key): bool
    {
        return $key->hasState($this->stateName) && $key->getState($this->stateName)['lock']->held();
    }

    public function delete(Key $key): void
    {
        if ($key->hasState($this->stateName)) {
            ['lock' => $lock, 'unfinished' => $unfinished] = $key->getState($this->stateName);
            $key->removeState($this->stateName);
            if ($this->record && !self::isInADestructor()) {
                $unfinished?->dismiss();
            }
            unset($unfinished);
            $lock->release();
        }
    }

    /** Symfony's Lock releases as it is destroyed, also by the exit(0) with which TERM is answered. */
    private static function isInADestructor(): bool
    {
        return in_array('__destruct', array_column(debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS), 'function'), true);
    }

    /** As with flock(2), a change between shared and exclusive lets go of the lock first. */
    private function lock(Key $key, bool $shared, float $wait): void
    {
        $wasHeld = $this->exists($key);
        if ($wasHeld && $key->getState($this->stateName)['shared'] === $shared) {
            return;
        }
        if ($wasHeld) {
            $this->delete($key);
        }
        // What is left of a lost lock.
        $key->removeState($this->stateName);
        if ($this->take($key, $shared, $wait)) {
            return;
        }
        // After a mere conflict the caller would go on as if it still had the earlier lock.
        if ($wasHeld && !$this->take($key, !$shared, 0)) {
            throw new LockStorageException("The lock \"$key\" went to another holder while it was being changed.");
        }
        throw new LockConflictedException("The lock \"$key\" is held, or paused.");
    }

    private function take(Key $key, bool $shared, float $wait): bool
    {
        $name = Name::from($this->prefix . $key);
        $lock = Lock::acquire($name, store: $this->store, wait: $wait, shared: $shared, record: $this->record);
        if ($lock !== null) {
            $unfinished = $this->record ? new Unfinished($lock, 'the work did not call release()') : null;
            $key->setState($this->stateName, ['lock' => $lock, 'shared' => $shared, 'unfinished' => $unfinished]);
            $key->markUnserializable();
        }
        return $lock !== null;
    }
}
