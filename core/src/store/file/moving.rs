//! Bringing a job into a default store, from where it was before the default moved.
//!
//! Both locks are held. The side files are copied first, then the record, and only then is anything
//! deleted. Until the new store has the record the move starts again, so a kill loses nothing.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::bytes::{Head, lock_within};
use super::former::{self, OldJob, is_joblocks, is_unused};
use super::look::Sighting;
use super::place::{Former, Place, Places};
use super::side::SideFile;
use super::{ledger, logs, notes};
use crate::Result;
use crate::model::notes::{NoteKind, Notes};
use crate::model::{format1, json, name};
use crate::store::Rewrite;
use crate::sys::{self, Dir, LockFile, LockTable, Presence, Target};
use crate::warning::warn_if_terminal;

/// How long to outwait another process that is moving the same job.
const MOVING_TIME: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
pub enum Found {
    Nothing,
    Moved,
    /// A run holds it where it was.
    Held,
}

/// Moves the job with all its slots, if it has yet to move and nobody holds it.
pub fn bring(places: &Places, name: &str) -> Result<Found> {
    let Some(store) = &places.default else { return Ok(Found::Nothing) };
    let new = places.of(name);
    let mut found = Found::Nothing;
    for former in &store.formers {
        bring_pauses(places, former, &new)?;
        match bring_lock(places, former, &new)? {
            Found::Nothing => {}
            Found::Held => return Ok(Found::Held),
            Found::Moved => {
                found = Found::Moved;
                bring_slots(places, former, name)?;
            }
        }
    }
    former::check_sudo(places, &new)?;
    Ok(found)
}

/// Changes a note of a job that may have yet to move.
pub fn rewrite_note(places: &Places, name: &str, kind: NoteKind, rewrite: Rewrite) -> Result<()> {
    if kind == NoteKind::Pause {
        return rewrite_pause(places, name, rewrite);
    }
    bring(places, name)?;
    match former::find(places, name) {
        // Its holder looks for notes beside its own lock file.
        Some(old) if [NoteKind::Stop, NoteKind::Tally].contains(&kind) => {
            notes::rewrite(&old.dir, &old.lock, kind, rewrite)
        }
        _ => notes::rewrite_anywhere(places, name, kind, rewrite),
    }
}

/// A job that has not moved is paused in both places, and stays. Its runs may name the old one, as
/// `joblock flock /tmp/job.lock` does.
fn rewrite_pause(places: &Places, name: &str, rewrite: Rewrite) -> Result<()> {
    let new = places.of(name);
    for former in places.default.iter().flat_map(|store| &store.formers) {
        bring_pauses(places, former, &new)?;
    }
    former::check_sudo(places, &new)?;
    let mut pause = None;
    notes::rewrite_anywhere(places, name, NoteKind::Pause, &mut |here, now| {
        pause = rewrite(here, now);
        pause.clone()
    })?;
    let is_on = pause.as_ref().is_some_and(|pause| end_of(pause) > Timestamp::now());
    if let Some(old) = former::find(places, name).filter(|_| is_on) {
        notes::rewrite(&old.dir, &old.lock, NoteKind::Pause, &mut |_, _| pause.clone())
            .unwrap_or_else(warn_if_terminal);
    }
    Ok(())
}

fn bring_pauses(places: &Places, former: &Former, new: &Place) -> Result<()> {
    if is_unused(new) {
        bring_pause(places, former, new, NoteKind::PauseOfAll)?;
        bring_pause(places, former, new, NoteKind::Pause)?;
    }
    Ok(())
}

/// One that is held follows when a run next asks for it.
fn bring_slots(places: &Places, former: &Former, name: &str) -> Result<()> {
    for slot in 2..=name::MOST_SLOTS {
        let new = places.of(&name::of_slot(name, slot));
        if former::has(former, &new.file_name) {
            bring_lock(places, former, &new)?;
        }
    }
    Ok(())
}

/// Of a pause there and one here, the one that ends later stays.
fn bring_pause(places: &Places, former: &Former, new: &Place, kind: NoteKind) -> Result<()> {
    let Some(old) = OldJob::at(former, &new.file_name) else { return Ok(()) };
    let file = notes::file(&old.dir, &old.lock, kind);
    let path = file.place().path;
    // Root's pause of all held for every user.
    let counts = |owner| (former.trusts)(owner) || (owner == 0 && kind == NoteKind::PauseOfAll);
    if !path.symlink_metadata().is_ok_and(|found| sys::owner_of(&found).is_some_and(counts)) {
        return Ok(());
    }
    let found = old.read(&file.name)?.filter(|(_, owner)| owner.is_some_and(counts));
    let Some((pause, _)) = found.filter(|(pause, _)| end_of(pause) > Timestamp::now()) else {
        return Ok(());
    };

    let dir = places.open_or_create()?;
    let may_delete = file.is_writable();
    // One that has to stay there comes only once, or it could never be resumed.
    if may_delete || matches!(notes::file(&dir, new, kind).presence(), Presence::Absent) {
        notes::rewrite(&dir, new, kind, &mut |here, _| {
            (end_of(&pause) > end_of(here)).then(|| json::trim(&pause).to_vec())
        })?;
    }
    let _ = std::fs::remove_file(path);
    Ok(())
}

/// A damaged pause keeps runs from starting until it is resumed.
fn end_of(pause: &[u8]) -> Timestamp {
    let mut notes = Notes::default();
    notes.add(NoteKind::Pause, pause, "");
    match notes.pause {
        Some(pause) => pause.until.unwrap_or(Timestamp::MAX),
        None if notes.unreadable.is_empty() => Timestamp::MIN,
        None => Timestamp::MAX,
    }
}

fn bring_lock(places: &Places, former: &Former, new: &Place) -> Result<Found> {
    let (has_lock_file, is_first) = (former::has(former, &new.file_name), is_unused(new));
    let old = (has_lock_file || is_first).then(|| OldJob::at(former, &new.file_name));
    let Some(old) = old.flatten() else { return Ok(Found::Nothing) };
    if !has_lock_file {
        // A cleaner of temporary files may have spared the others.
        return move_files(places, &old, None, new);
    }

    let cannot_open = |cause| old.lock.open_error(cause);
    let sighting = Sighting::take(&old.dir, &old.lock).map_err(cannot_open)?;
    if sighting.probe.is_mark() {
        return Ok(Found::Held);
    }
    if !is_first && !has_record(new, &sighting) {
        return Ok(Found::Nothing);
    }
    let file = old.dir.open_to_lock(&new.file_name, Target::LockFile).map_err(cannot_open)?;
    if !old.trusts(file.readable().metadata()) {
        return Ok(Found::Nothing);
    }
    let patience = if is_joblocks(&sighting.content) { MOVING_TIME } else { Duration::ZERO };
    if !lock_within(patience, &file).map_err(|cause| old.lock.error("lock", cause))? {
        let is_a_rivals = is_first && !is_held_by_an_ancestor(&old.lock.path);
        return Ok(if is_a_rivals { Found::Held } else { Found::Nothing });
    }
    if file.links_at(&old.lock.path).is_none() {
        return Ok(Found::Nothing);
    }
    let head = Head::read(file.readable()).map_err(|cause| old.lock.error("read", cause))?;
    // Anything else is another program's, which may still use it.
    move_files(places, &old, Some(&head).filter(|head| is_joblocks(&head.content())), new)
}

/// Whether the new store has this very record, as after a move that was killed near its end.
fn has_record(new: &Place, old: &Sighting) -> bool {
    let here = Dir::open(new.directory()).and_then(|dir| Sighting::take(&dir, new));
    let records = here.as_ref().ok().and_then(|it| it.content.record()).zip(old.content.record());
    records.is_some_and(|(here, old)| here.is_same_run(old) && here.status == old.status)
}

/// As in `flock /tmp/job.lock joblock run job`, which would otherwise never run.
fn is_held_by_an_ancestor(file: &Path) -> bool {
    let takers = LockTable::read().takers_of(file);
    sys::ancestors().iter().any(|ancestor| takers.contains(&ancestor.pid))
}

fn move_files(places: &Places, old: &OldJob, record: Option<&Head>, new: &Place) -> Result<Found> {
    let mut parts: Vec<OsString> = side_files(&old.dir, &old.lock).map(|file| file.name).collect();
    parts.retain(|part| old.has(part));
    if parts.is_empty() && record.is_none() {
        return Ok(Found::Nothing);
    }

    let dir = places.open_or_create()?;
    let file = dir.open_to_lock(&new.file_name, Target::LockFile);
    let file = file.map_err(|cause| places.with_cure(new.open_error(cause)))?;
    if is_unused(new) {
        if !lock_within(MOVING_TIME, &file).map_err(|cause| new.error("lock", cause))? {
            return Ok(Found::Held);
        }
        if is_unused(new) {
            copy(old, record, &dir, new, &file)?;
        }
        file.unlock();
    }

    // Another user's files stay in a sticky directory. The new record keeps them from coming again.
    for part in parts.iter().filter(|part| matches!(old.read_own(part), Ok(Some(_)))) {
        let _ = std::fs::remove_file(old.lock.directory().join(part));
    }
    if record.is_some() {
        let _ = std::fs::remove_file(&old.lock.path);
    }
    Ok(Found::Moved)
}

fn copy(
    old: &OldJob,
    record: Option<&Head>,
    dir: &Dir,
    new: &Place,
    file: &LockFile,
) -> Result<()> {
    let of_runs = [NoteKind::Period, NoteKind::Tally].map(|kind| notes::file(dir, new, kind).name);
    let logs = logs::files(dir, new).map(|log| log.name);
    for side in side_files(dir, new) {
        // Any other note that is here already was given later than the old one.
        let is_wanted = of_runs.contains(&side.name)
            || logs.contains(&side.name)
            || matches!(side.presence(), Presence::Absent);
        if let Some(content) = old.read_own(&side.name)?.filter(|_| is_wanted) {
            side.replace(&content)?;
        }
    }
    let write_record = || {
        dir.sync()?;
        let (file, line) = (file.writable()?, record.map_or(&[][..], |head| &head.bytes));
        Head::read(file)?.overwrite(file, line.trim_ascii_end().to_vec())?;
        file.sync_data()
    };
    write_record().map_err(|cause| new.error("write", cause))
}

/// All but the pauses.
fn side_files<'a>(dir: &'a Dir, lock: &'a Place) -> impl Iterator<Item = SideFile<'a>> {
    let kinds = NoteKind::ALL.into_iter().filter(|kind| !is_moved_apart(dir, lock, *kind));
    let notes = kinds.map(|kind| notes::file(dir, lock, kind));
    let others = [ledger::of_hooks(dir, lock), SideFile::new(dir, lock, format1::DETAILS)];
    notes.chain(logs::files(dir, lock)).chain(others)
}

/// A pause, or any note that is the whole store's.
fn is_moved_apart(dir: &Dir, lock: &Place, kind: NoteKind) -> bool {
    let is_the_jobs =
        notes::file(dir, lock, kind).name == SideFile::new(dir, lock, kind.as_str()).name;
    kind == NoteKind::Pause || !is_the_jobs
}
