<?php

declare(strict_types=1);

namespace Joblock\Laravel;

use Illuminate\Console\Command;
use Symfony\Component\Console\Input\ArgvInput;

/**
 * `php artisan joblock ...`
 *
 * @internal
 */
class JoblockCommand extends Command
{
    protected $signature = 'joblock {arguments?* : What to give the command, such as "status"}';
    protected $description = "Run the joblock command with this application's store";

    public function __construct()
    {
        parent::__construct();
        $this->ignoreValidationErrors();
    }

    public function handle(Cli $joblock): int
    {
        return $joblock->passThrough($this->words());
    }

    /** @return list<string> What follows this command's name, as it was typed. */
    protected function words(): array
    {
        if (!$this->input instanceof ArgvInput) {
            return $this->argument('arguments');
        }
        $words = (fn (): array => $this->tokens)->bindTo($this->input, ArgvInput::class)();
        return array_slice($words, array_search($this->input->getFirstArgument(), $words, true) + 1);
    }
}
