<?php

declare(strict_types=1);

// Debian's frameworks, from PHP's include path.
require_once 'Illuminate/autoload.php';
require_once 'Symfony/Component/Lock/autoload.php';

spl_autoload_register(function (string $class): void {
    $path = strtr($class, ['Joblock\\Tests\\' => 'tests/', 'Joblock\\' => 'src/', '\\' => '/']);
    if (is_file(dirname(__DIR__) . "/$path.php")) {
        require dirname(__DIR__) . "/$path.php";
    }
});
