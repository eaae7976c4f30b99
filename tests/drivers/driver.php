<?php

// The PHP driver: see README.md.

use Joblock\Lock;
use Joblock\LockException;

[, $how, $name] = $argv;
$options = [];
foreach (array_slice($argv, 3) as $setting) {
    [$key, $value] = explode('=', $setting, 2);
    $options[lcfirst(str_replace('_', '', ucwords($key, '_')))] = match ($value) {
        'inf' => INF,
        'nan' => NAN,
        default => $value,
    };
}
$own = array_intersect_key($options, ['gate' => 1, 'log' => 1, 'count' => 1]);
$options = array_diff_key($options, $own);

function say($answer)
{
    echo is_string($answer) ? $answer : json_encode($answer), "\n";
}

function refuse($message, $code)
{
    fwrite(STDERR, "$message\n");
    exit($code);
}

function refused($status)
{
    refuse('pid ' . ($status['pid'] ?? 'unknown') . "\nrefusal: {$status['refusal']}", 75);
}

function work($lock = null)
{
    global $how, $name, $options;
    $lock ??= Lock::current($name);
    static $children = [];
    say('in ' . getmypid());
    while ($line = fgets(STDIN)) {
        [$order, $text] = explode(' ', trim($line), 2) + [1 => ''];
        switch ($order) {
            case 'throw':
                throw new RuntimeException($text);
            case 'exit':
                exit((int) $text);
            case 'fail':
                $lock->fail($text);
                say('ok');
                break;
            case 'held':
                say($lock->held());
                break;
            case 'stopping':
                say($lock->stopRequested());
                break;
            case 'trap':
                pcntl_async_signals(true);
                pcntl_signal(SIGTERM, fn () => exit(0));
                say('ok');
                while (true) {
                    usleep(10_000);
                }
            case 'number':
                say($lock->runNumber() ?? 0);
                break;
            case 'slot':
                say($lock->slot());
                break;
            case 'checkpoint':
                $lock->checkpoint();
                say('ok');
                break;
            case 'again':
                say($how === 'single_instance'
                    ? Joblock\single_instance($name, ...$options)
                    : (bool) Joblock\with_lock($name, fn () => true, ...$options));
                break;
            case 'adopt':
                say(Joblock\adopt($name));
                $lock = Lock::current($name) ?? $lock;
                break;
            case 'fork-leave':
                if (!pcntl_fork()) {
                    ob_start(fn () => '');
                    return;
                }
                pcntl_wait($status);
                say($status);
                break;
            case 'fork-stay':
                if (!pcntl_fork()) {
                    say(getmypid());
                    sleep(600);
                }
                break;
            case 'spawn':
                $children[] = proc_open(['sh', '-c', 'echo $$; exec sleep 600'], [], $pipes);
                break;
            case 'daemonise':
                if (pcntl_fork() || pcntl_fork()) {
                    exit(0);
                }
                say(getmypid());
                break;
        }
    }
}

if (isset($own['gate'])) {
    say('ready');
    fgets(STDIN);
}
try {
    switch ($how) {
        case 'with_lock':
            Joblock\with_lock($name, 'work', 'refused', ...$options);
            say('done');
            break;
        case 'handle':
            $lock = Lock::acquire($name, ...$options) ?? refused(Joblock\last_refusal());
            work($lock);
            $lock->release();
            say('done');
            break;
        case 'single_instance':
            Joblock\single_instance($name, ...$options) ? work() : refused(Joblock\last_refusal());
            break;
        case 'status':
            say(Joblock\status($name, ...$options));
            break;
        case 'statuses':
            array_map('say', Joblock\statuses(...$options));
            break;
        case 'history':
            array_map('say', Joblock\history($name, ...$options));
            break;
        case 'pause':
            array_map('say', Joblock\pause($name, ...$options));
            break;
        case 'resume':
            say(Joblock\resume($name, ...$options));
            break;
        case 'pause_all':
            array_map('say', Joblock\pause_all(...$options));
            break;
        case 'resume_all':
            say(Joblock\resume_all(...$options));
            break;
        case 'declare':
            Joblock\declare($name, ...$options);
            break;
        case 'forget':
            say(Joblock\forget($name, ...$options));
            break;
        case 'output':
            echo Joblock\output($name, ...$options) ?? 'none';
            break;
        case 'version':
            say(Joblock\version());
            break;
        case 'cycles':
            $notes = fopen($own['log'], 'a');
            $note = fn () => fwrite($notes, '+' . getmypid() . "\n") + fwrite($notes, '-' . getmypid() . "\n");
            for ($cycle = 0; $cycle < $own['count']; $cycle++) {
                Joblock\with_lock($name, $note, ...$options);
            }
    }
} catch (LockException $error) {
    refuse($error->getMessage() . match ($error::class) {
        Joblock\InvalidArgumentException::class => "\nerror: invalid",
        Joblock\StoreException::class => "\nerror: store",
        default => '',
    }, 125);
}
