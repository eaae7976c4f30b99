/*
 * joblock: keep two runs of a job from overlapping. Link with -ljoblock.
 *
 * Strings are NUL-terminated UTF-8 (on Unix a path may be any bytes), and are copied.
 * NULL options mean the defaults. Any other NULL is JOBLOCK_INVALID unless a function allows it.
 * Whatever a function gives you through a pointer is yours to free or release, and is NULL on failure.
 * A later version may add values to any enum or set of constants, so give each switch a default.
 * Warnings go to standard error. The library installs no signal handlers.
 *
 * Generated from ffi/ by `make generate`: do not edit.
 */

#ifndef JOBLOCK_H
#define JOBLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * No run was refused.
 */
#define JOBLOCK_REFUSAL_NONE 0

/**
 * Another run holds the lock, or every slot.
 */
#define JOBLOCK_REFUSAL_BUSY 1

/**
 * This `once_per` period has had its run.
 */
#define JOBLOCK_REFUSAL_TOO_SOON 2

/**
 * The job is paused.
 */
#define JOBLOCK_REFUSAL_PAUSED 3

/**
 * A run has failed, and none has succeeded since.
 */
#define JOBLOCK_ALERT_FAILED 1

/**
 * The last run ended without a word.
 */
#define JOBLOCK_ALERT_CRASHED 2

/**
 * The present run is older than `stalled_after`.
 */
#define JOBLOCK_ALERT_STALLED 4

/**
 * There has been no success for `overdue_after`.
 */
#define JOBLOCK_ALERT_OVERDUE 8

/**
 * A tick of the schedule is more than `grace` old, and no run has started for it.
 */
#define JOBLOCK_ALERT_MISSED 16

/**
 * What came of a call. Errors are negative. These numbers never change, but later versions may
 * add more.
 */
typedef enum joblock_result {
  /**
   * Done.
   */
  JOBLOCK_OK = 0,
  /**
   * The run was refused. `joblock_last_refusal` and `joblock_last_error` say why.
   */
  JOBLOCK_BUSY = 1,
  /**
   * A bad name, option or pointer.
   */
  JOBLOCK_INVALID = -1,
  /**
   * The store cannot be used.
   */
  JOBLOCK_STORE_ERROR = -2,
  /**
   * The lock was lost in mid-run, so another run may have overlapped this one.
   */
  JOBLOCK_LOST = -3,
  /**
   * A bug in joblock.
   */
  JOBLOCK_INTERNAL_ERROR = -4,
} joblock_result;

/**
 * Where a job stands. These numbers never change, but later versions may add more.
 */
typedef enum joblock_state {
  /**
   * There is no record.
   */
  JOBLOCK_NEVER = 0,
  /**
   * The lock is held.
   */
  JOBLOCK_RUNNING = 1,
  /**
   * The last run succeeded.
   */
  JOBLOCK_COMPLETE = 2,
  /**
   * The last run failed, and said so.
   */
  JOBLOCK_FAILED = 3,
  /**
   * The last run ended without a word.
   */
  JOBLOCK_CRASHED = 4,
} joblock_state;

/**
 * A handle on a run. Any thread may use it, and several at once, but nothing may follow its
 * release. In a forked child it holds nothing, and releasing it only frees the handle.
 */
typedef struct joblock_lock joblock_lock;

/**
 * Where a lock lives and how it is taken. Threads may share one while none of them changes it.
 *
 * Once a setter has failed, every call that is given these options fails in the same way, so
 * checking the setters is optional.
 */
typedef struct joblock_options joblock_options;

/**
 * The status of some jobs at one moment, numbered from 0. It never changes, so threads may share
 * it. Its strings last until it is freed. A NULL report or an index past its end gives 0 or NULL.
 */
typedef struct joblock_report joblock_report;

/**
 * Some runs that have ended, numbered from 0. It never changes, so threads may share it. Its
 * strings last until it is freed. A NULL list or an index past its end gives 0 or NULL.
 */
typedef struct joblock_runs joblock_runs;

/**
 * The end of what a run printed. It never changes, so threads may share it.
 */
typedef struct joblock_text joblock_text;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * This thread's message for the last result that was not `JOBLOCK_OK`, or "". Never NULL.
 * It lasts until the thread's next such result.
 */
const char *joblock_last_error(void);

/**
 * Why this thread's last result that was not `JOBLOCK_OK` was `JOBLOCK_BUSY`, as a
 * `JOBLOCK_REFUSAL_` number. After an error it is `JOBLOCK_REFUSAL_NONE`. Later versions may add
 * reasons.
 */
uint32_t joblock_last_refusal(void);

/**
 * Stores the schedule, grace, zone and limits that `options` give, without a run. From then on the
 * job is listed, and can have alerts before its first run.
 */
enum joblock_result joblock_declare(const char *name, const struct joblock_options *options);

/**
 * Blanks a retired job's record, history, output and period. `JOBLOCK_BUSY` means that it is
 * running. Unless `was_known` is NULL, it is told whether there was anything to blank.
 */
enum joblock_result joblock_forget(const char *name,
                                   const struct joblock_options *options,
                                   bool *was_known);

/**
 * A new handle on the run of this job that this thread holds, or else on the process's
 * `joblock_single_instance` or the main thread's only run. Otherwise it is NULL.
 *
 * Free it with `joblock_release`, which does not end the run. Once the run has ended, the handle
 * holds nothing and does nothing.
 */
struct joblock_lock *joblock_current(const char *name);

/**
 * Makes this run end as failed, with `message` as the reason. The lock stays held. Under
 * `joblock_single_instance` the failure shows at once, and the next checkpoint clears it.
 */
enum joblock_result joblock_fail(const struct joblock_lock *lock, const char *message);

/**
 * Whether the lock is still ours. It is not after a lost database connection, in a forked child,
 * when `fail_open` let the work run without it, or if `lock` is NULL.
 */
bool joblock_held(const struct joblock_lock *lock);

/**
 * Whether `joblock stop` has asked this run to stop. Once it has answered true, the run ends as
 * failed, however the work returns. It reads the store at most four times a second.
 */
bool joblock_stop_requested(const struct joblock_lock *lock);

/**
 * The record's `run`, or 0 if this run could not be recorded or `lock` is NULL. While the record
 * lasts, each holder's is greater than the one before: in a database, it is a fencing token.
 */
uint64_t joblock_run_number(const struct joblock_lock *lock);

/**
 * Which of the job's slots the run has, from 1, or 0 if `lock` is NULL.
 */
uint32_t joblock_slot(const struct joblock_lock *lock);

/**
 * Says that a run which goes on for ever has done a piece of its work: it sets `last_success` and
 * clears earlier runs' failures. It writes at most once a second, unless it ends a failure, and
 * does nothing once the lock is lost.
 */
enum joblock_result joblock_checkpoint(const struct joblock_lock *lock);

/**
 * Puts the job's history in `runs`, newest first. A run that is under way is not among them.
 */
enum joblock_result joblock_history(const char *name,
                                    const struct joblock_options *options,
                                    struct joblock_runs **runs);

/**
 * How many runs there are in the list.
 */
size_t joblock_runs_count(const struct joblock_runs *runs);

/**
 * The run's number, or 0 if it is unknown.
 */
uint64_t joblock_runs_number(const struct joblock_runs *runs, size_t index);

/**
 * How the run ended: `JOBLOCK_COMPLETE`, `JOBLOCK_FAILED` or `JOBLOCK_CRASHED`.
 */
enum joblock_state joblock_runs_state(const struct joblock_runs *runs, size_t index);

/**
 * All that is known of the run, as the line that `joblock history --json` prints.
 */
const char *joblock_runs_json(const struct joblock_runs *runs, size_t index);

/**
 * Frees a list of runs, or does nothing to NULL.
 */
void joblock_runs_free(struct joblock_runs *runs);

/**
 * Calls `work(context)` under the job's lock, unless the run is refused.
 *
 * `JOBLOCK_OK` means that the work ran. Its value is put in `work_status`, which may be NULL, and
 * anything but 0 is recorded as a failure. The work may call `exit` or throw a C++ exception, but
 * must not `longjmp` out.
 */
enum joblock_result joblock_with_lock(const char *name,
                                      const struct joblock_options *options,
                                      int (*work)(void *context),
                                      void *context,
                                      int *work_status);

/**
 * Takes the job's lock and puts its handle in `lock`, unless the run is refused.
 */
enum joblock_result joblock_acquire(const char *name,
                                    const struct joblock_options *options,
                                    struct joblock_lock **lock);

/**
 * Records the run's ending, releases the lock and frees the handle, whatever the result.
 * A handle from `joblock_current` is only freed, and its run goes on. Does nothing to NULL.
 */
enum joblock_result joblock_release(struct joblock_lock *lock);

/**
 * Takes the job's lock until the process ends. Asking again in the process that has it is
 * `JOBLOCK_OK`. Forked children keep the lock, so a daemon can lock first and daemonise after.
 */
enum joblock_result joblock_single_instance(const char *name,
                                            const struct joblock_options *options);

/**
 * After daemonising, makes this process the holder of a `joblock_single_instance` lock. If every
 * descriptor was closed, it takes the lock again. `JOBLOCK_BUSY` means that another process was
 * quicker, or that there is no such lock to adopt.
 */
enum joblock_result joblock_adopt(const char *name);

/**
 * New options, with the defaults. Never NULL.
 */
struct joblock_options *joblock_options_new(void);

/**
 * Frees options, or does nothing to NULL. Locks that were taken with them are not affected.
 */
void joblock_options_free(struct joblock_options *options);

/**
 * Puts the output that is kept of the run with this number in `text`, or with `run` 0 the latest
 * that is kept of the job.
 */
enum joblock_result joblock_output(const char *name,
                                   const struct joblock_options *options,
                                   uint64_t run,
                                   struct joblock_text **text);

/**
 * The bytes, with a NUL after them, until the text is freed. They need not be UTF-8, and may have
 * NULs of their own. NULL if nothing was kept, or if `text` is NULL.
 */
const char *joblock_text_bytes(const struct joblock_text *text);

/**
 * How many bytes there are, without the last NUL.
 */
size_t joblock_text_length(const struct joblock_text *text);

/**
 * Frees a text, or does nothing to NULL.
 */
void joblock_text_free(struct joblock_text *text);

/**
 * Has new runs of the job refused for this many seconds. INFINITY has no end, and `reason` may
 * be NULL. Unless `running` is NULL, it gets a report on the runs that are still under way.
 */
enum joblock_result joblock_pause(const char *name,
                                  const struct joblock_options *options,
                                  double seconds,
                                  const char *reason,
                                  struct joblock_report **running);

/**
 * Like `joblock_pause`, for every job in the store, even one that has never run. Only
 * `joblock_resume_all` ends it early.
 */
enum joblock_result joblock_pause_all(const struct joblock_options *options,
                                      double seconds,
                                      const char *reason,
                                      struct joblock_report **running);

/**
 * Ends the job's own pause. Unless `was_paused` is NULL, it is told whether there was one.
 */
enum joblock_result joblock_resume(const char *name,
                                   const struct joblock_options *options,
                                   bool *was_paused);

/**
 * Like `joblock_resume`, for the pause that `joblock_pause_all` began.
 */
enum joblock_result joblock_resume_all(const struct joblock_options *options, bool *was_paused);

/**
 * Keep the lock in this directory, or in the database at this URL.
 * A URL starts with `mysql://`, `mariadb://`, `postgres://` or `postgresql://`.
 * The default is a non-empty `JOBLOCK_STORE`, else the line in `/etc/joblock/store`,
 * else `/var/lib/joblock` for root and that directory's owner and group, and
 * `~/.local/state/joblock` for a login user (Windows: `joblock` in `%ProgramData%`).
 */
enum joblock_result joblock_options_set_store(struct joblock_options *options, const char *store);

/**
 * Lock exactly this file or directory, to share it with flock(1) or an older script.
 * Unless its name ends in `.lock` it may be somebody's data, so it is never written.
 */
enum joblock_result joblock_options_set_path(struct joblock_options *options, const char *path);

/**
 * In a database, use exactly this lock name (MySQL) or integer (PostgreSQL).
 */
enum joblock_result joblock_options_set_key(struct joblock_options *options, const char *key);

/**
 * Wait this long for the holder, or for a pause to end.
 * Zero never blocks, and INFINITY never gives up.
 * The default is 0.
 */
enum joblock_result joblock_options_set_wait(struct joblock_options *options, double seconds);

/**
 * If the store cannot be used, warn and run the work unlocked.
 * Busy is still busy.
 * The default is false.
 */
enum joblock_result joblock_options_set_fail_open(struct joblock_options *options, bool fail_open);

/**
 * A run older than this is stalled.
 * A run records it for later runs too, until one gives INFINITY.
 * A status uses it over the record's.
 */
enum joblock_result joblock_options_set_stalled_after(struct joblock_options *options,
                                                      double seconds);

/**
 * No success for this long is overdue.
 * A run records it for later runs too, until one gives INFINITY.
 * A status uses it over the record's.
 */
enum joblock_result joblock_options_set_overdue_after(struct joblock_options *options,
                                                      double seconds);

/**
 * Run at most once in each period: a duration, or a cron expression.
 * A duration divides a day, or is whole days. Periods follow this host's clock.
 * For a cron expression, use `joblock_options_set_once_per_text`.
 */
enum joblock_result joblock_options_set_once_per(struct joblock_options *options, double seconds);

/**
 * Like `joblock_options_set_once_per`, with a duration such as "15m" or a cron
 * expression such as "30 2 * * MON" or "@weekly".
 */
enum joblock_result joblock_options_set_once_per_text(struct joblock_options *options,
                                                      const char *period);

/**
 * The time that this run was scheduled for, which picks its period.
 * It may be at most five minutes ahead. The default is now.
 */
enum joblock_result joblock_options_set_at(struct joblock_options *options, double unix_seconds);

/**
 * Run again in a period whose own run failed or crashed.
 * The work may then be done twice.
 * The default is false.
 */
enum joblock_result joblock_options_set_retry_failed(struct joblock_options *options,
                                                     bool retry_failed);

/**
 * Let up to this many runs go on at once, from 1 to 1,000.
 * The default is 1.
 */
enum joblock_result joblock_options_set_slots(struct joblock_options *options, uint32_t slots);

/**
 * Run beside other shared holders, but never beside an ordinary one.
 * A shared run writes no record.
 * The default is false.
 */
enum joblock_result joblock_options_set_shared(struct joblock_options *options, bool shared);

/**
 * Write a record of the run.
 * Without one it only locks: nothing is written or listed.
 * The default is true.
 */
enum joblock_result joblock_options_set_record(struct joblock_options *options, bool record);

/**
 * When something starts this job, as a cron expression. It is never joblock that does.
 * Several have `;` between them, or are a list. A tick with no start is missed.
 * It is stored for later runs too, until one gives `none`.
 */
enum joblock_result joblock_options_set_schedule(struct joblock_options *options,
                                                 const char *schedule);

/**
 * A start may be this late before its tick is missed.
 * The default is the stored one, else five minutes.
 */
enum joblock_result joblock_options_set_grace(struct joblock_options *options, double seconds);

/**
 * Count periods and the schedule's ticks in this IANA time zone, such as `Europe/Berlin`.
 * The default is the process's, as `date` sees it.
 */
enum joblock_result joblock_options_set_zone(struct joblock_options *options, const char *zone);

/**
 * Puts a report on one job in `report`. Looking takes no lock, so it never makes a real run skip.
 */
enum joblock_result joblock_status(const char *name,
                                   const struct joblock_options *options,
                                   struct joblock_report **report);

/**
 * Puts a report on every job in the store, by name, in `report`. A record that cannot be read is
 * left out, with a warning.
 */
enum joblock_result joblock_statuses(const struct joblock_options *options,
                                     struct joblock_report **report);

/**
 * How many jobs there are in the report.
 */
size_t joblock_report_count(const struct joblock_report *report);

/**
 * The job's name.
 */
const char *joblock_report_name(const struct joblock_report *report, size_t index);

/**
 * Where the job stands.
 */
enum joblock_state joblock_report_state(const struct joblock_report *report, size_t index);

/**
 * The pid of the present or last run, or 0 if it is unknown.
 */
uint32_t joblock_report_pid(const struct joblock_report *report, size_t index);

/**
 * The job's alerts, as `JOBLOCK_ALERT_` bits. Later versions may add bits.
 */
uint32_t joblock_report_alerts(const struct joblock_report *report, size_t index);

/**
 * The job's whole status, as the line that `joblock status --json` prints.
 */
const char *joblock_report_json(const struct joblock_report *report, size_t index);

/**
 * Frees a report, or does nothing to NULL.
 */
void joblock_report_free(struct joblock_report *report);

/**
 * The version of the library that is running, such as "0.3.0". Never NULL, and never to be freed.
 */
const char *joblock_version(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* JOBLOCK_H */
