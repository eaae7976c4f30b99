<?php

// For each line, "joblock" or "plain", prints the seconds that it takes to connect, lock and release.
// Meanwhile another session holds as many PostgreSQL advisory locks as the last argument says.

declare(strict_types=1);

[, $url, $place, $user, $password, $otherLocks] = $argv;
[$take, $free] = str_starts_with($place, 'pgsql')
    ? ['SELECT pg_try_advisory_lock(1)', 'SELECT pg_advisory_unlock(1)']
    : ["SELECT GET_LOCK('plain', 0)", "SELECT RELEASE_LOCK('plain')"];
putenv('PGSSLMODE=disable');

if ($otherLocks > 0) {
    $neighbour = new PDO($place, $user, $password);
    $neighbour->prepare('SELECT pg_advisory_lock(-key) FROM generate_series(1, ?) AS key')->execute([$otherLocks]);
}

while ($line = fgets(STDIN)) {
    $began = hrtime(true);
    if ($line === "joblock\n") {
        Joblock\with_lock('job', fn (): bool => true, store: $url) || exit(1);
    } else {
        $connection = new PDO($place, $user, $password, [PDO::ATTR_EMULATE_PREPARES => true]);
        $connection->query($take)->fetchColumn() || exit(1);
        $connection->query($free)->fetchColumn() || exit(1);
        $connection = null;
    }
    echo (hrtime(true) - $began) / 1e9, "\n";
}
