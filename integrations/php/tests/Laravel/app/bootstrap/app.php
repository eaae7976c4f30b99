<?php

declare(strict_types=1);

use Illuminate\Contracts\Console\Kernel;
use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Exceptions\Handler;

$app = new Application(dirname(__DIR__));
$app->useStoragePath(getenv('STORAGE') ?: $app->storagePath());
$app->singleton(Kernel::class, AppKernel::class);
$app->singleton(ExceptionHandler::class, Handler::class);
return $app;
