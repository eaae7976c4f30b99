<?php

declare(strict_types=1);

namespace Joblock\Laravel\Scheduling;

use Cron\CronExpression;
use DateTimeImmutable;
use DateTimeInterface;
use DateTimeZone;
use Illuminate\Console\Scheduling\Event;
use Illuminate\Support\Facades\Date;
use RuntimeException;

/**
 * When an event runs, in joblock's terms.
 *
 * @internal
 */
final class Cadence
{
    /** For each field of an expression, the widest step that does not wrap round. */
    private const WIDEST_STEPS = [59, 23, 30, 11, 6];

    /** Null if it is no IANA zone, such as +02:00. */
    public readonly ?string $zone;
    /** Null if joblock might find other ticks in it than Laravel does. */
    public readonly ?string $expression;
    private readonly DateTimeZone $clock;

    /** @param int|null $position Its place among the events that are one job, if there are several. */
    public function __construct(private readonly Event $event, private readonly ?int $position)
    {
        $zone = $event->timezone ?: date_default_timezone_get();
        $this->clock = $zone instanceof DateTimeZone ? $zone : new DateTimeZone($zone);
        $this->zone = $this->clock->getLocation() === false ? null : $this->clock->getName();
        $expression = implode(' ', preg_split('/\s+/', trim($event->expression)));
        $this->expression = $this->zone !== null && self::isPlain($expression) ? $expression : null;
    }

    /** Whether when(), between() or the like may pass over a tick. */
    public function isFiltered(bool $hasMutex): bool
    {
        $filters = (fn (): int => count($this->filters) + count($this->rejects))->call($this->event);
        // withoutOverlapping() adds one of its own.
        return $filters > (int) $hasMutex;
    }

    /** Laravel reads the clock once for its start and again for what is due, perhaps in the next minute. */
    public function tickAt(DateTimeInterface $start): int
    {
        $minute = intdiv($start->getTimestamp(), 60) * 60;
        $shown = (new DateTimeImmutable("@$minute"))->setTimezone($this->clock)->format('Y-m-d H:i:s');
        return (new CronExpression($this->event->expression))->isDue($shown) ? $minute : $minute + 60;
    }

    /** @return array<string, mixed> The options that let one server alone run this tick. */
    public function periodOf(int $tick): array
    {
        if (isset($this->event->repeatSeconds)) {
            return ['oncePer' => $this->event->repeatSeconds, 'at' => Date::now()->getTimestamp()];
        }
        // Two events of one job may be due in the same minute. Each gets a second of it.
        if ($this->position !== null) {
            return ['oncePer' => '1s', 'at' => $tick + $this->position];
        }
        if ($this->expression === null) {
            return ['oncePer' => '1m', 'at' => $tick];
        }
        return ['oncePer' => $this->expression, 'zone' => $this->zone, 'at' => $tick];
    }

    private static function isPlain(string $expression): bool
    {
        if (in_array($expression, ['@hourly', '@daily', '@weekly', '@monthly', '@yearly'], true)) {
            return true;
        }
        $fields = explode(' ', $expression);
        if (count($fields) !== 5 || in_array(false, array_map(self::isPlainField(...), $fields, self::WIDEST_STEPS))) {
            return false;
        }
        // With a step in one of the two fields for days, cron wants both to match, and Laravel either.
        $days = [$fields[2], $fields[4]];
        if (!in_array('*', $days, true) && preg_grep('/\*/', $days)) {
            return false;
        }
        try {
            (new CronExpression($expression))->getNextRunDate();
            return true;
        } catch (RuntimeException) {
            // The 30th of February is a way to switch an event off.
            return false;
        }
    }

    private static function isPlainField(string $field, int $widestStep): bool
    {
        foreach (explode(',', $field) as $item) {
            $pattern = '#\A(?:\d+|[a-z]{3}|mon-(?:fri|sat)|(?:\*|(?<from>\d+)-(?<to>\d+))(?:/(?<step>[1-9]\d*))?)\z#i';
            $isPlain = preg_match($pattern, $item, $parts, PREG_UNMATCHED_AS_NULL) === 1
                && (int) $parts['from'] <= (int) $parts['to']
                && (int) $parts['step'] <= $widestStep;
            if (!$isPlain) {
                return false;
            }
        }
        return true;
    }
}
