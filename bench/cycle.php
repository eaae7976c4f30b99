<?php

// For each line that names a way of locking, prints its seconds for one take and release.

declare(strict_types=1);

require 'Symfony/Component/Lock/autoload.php';

use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\FlockStore;

const BATCH = 500;
$store = $argv[1];
$factory = new LockFactory(new FlockStore($store));
$work = fn (): bool => true;

$ways = [
    'joblock' => fn (): mixed => Joblock\with_lock('job', $work, store: $store),
    'unrecorded' => fn (): mixed => Joblock\with_lock('order', $work, store: $store, record: false),
    'recipe' => function () use ($store, $work): void {
        $file = fopen("$store/recipe.lock", 'c');
        flock($file, LOCK_EX | LOCK_NB) || exit(1);
        ftruncate($file, 0);
        fwrite($file, getmypid() . ' ' . date('c') . "\n");
        $work();
        flock($file, LOCK_UN);
        fclose($file);
    },
    'symfony' => function () use ($factory, $work): void {
        $lock = $factory->createLock('job');
        $lock->acquire() || exit(1);
        $work();
        $lock->release();
    },
];

while ($line = fgets(STDIN)) {
    $way = $ways[trim($line)];
    $began = hrtime(true);
    for ($cycle = 0; $cycle < BATCH; $cycle++) {
        $way();
    }
    echo (hrtime(true) - $began) / 1e9 / BATCH, "\n";
}
