//! What kind of place a directory is in.

use std::path::Path;

use rustix::fs::{self, StatFs};

use crate::sys::FileSystem;

const FUSE: u32 = 0x6573_5546;
const PLAN_9: u32 = 0x0102_1997;
const VIRTUALBOX: u32 = 0x786f_4256;
const PARALLELS: u32 = 0x7c7c_6673;
const NETWORK: [u32; 9] = [
    0x0000_6969, // NFS
    0x0000_517b, // SMB
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB2
    0x00c3_6400, // Ceph
    0x5346_414f, // OpenAFS
    0x6b41_4653, // kAFS
    0x7375_7245, // Coda
    0x0bd0_0bd0, // Lustre
];
const NETWORK_FUSE: [&str; 8] =
    ["sshfs", "glusterfs", "ceph-fuse", "s3fs", "gcsfuse", "rclone", "juicefs", "mfs"];

pub fn file_system(found: &StatFs, device: u64) -> FileSystem {
    let magic = found.f_type as u32;
    if NETWORK.contains(&magic) {
        FileSystem::Network
    } else if [FUSE, PLAN_9, VIRTUALBOX, PARALLELS].contains(&magic) {
        // Many file systems share these numbers. The mount table tells them apart.
        let mounts = read_mounts();
        let unlisted = if magic == PLAN_9 { "9p" } else { "a shared folder" };
        let (kind, options) = mount_of(&mounts, device).unwrap_or((unlisted, ""));
        of_mount(kind, options)
    } else {
        FileSystem::Local
    }
}

/// Whether locks on a shared mount are known to reach its server.
pub fn has_server_locks(device: u64) -> bool {
    mount_of(&read_mounts(), device).is_some_and(|(kind, options)| sends_locks(kind, options))
}

fn sends_locks(kind: &str, options: &str) -> bool {
    let keeps_them_local = ["nolock", "local_lock=all", "local_lock=flock", "nobrl"];
    ["nfs", "nfs4", "cifs", "smb3", "ceph"].contains(&kind)
        && !options.split(',').any(|option| keeps_them_local.contains(&option))
}

fn read_mounts() -> String {
    String::from_utf8_lossy(&std::fs::read("/proc/self/mountinfo").unwrap_or_default()).into()
}

/// Whether systemd-tmpfiles may age the directory out. It spares `/tmp` and `/var/tmp` themselves.
pub fn is_beneath_temporary(directory: &Path) -> bool {
    let is_temporary = |path: &Path| path == Path::new("/tmp") || path == Path::new("/var/tmp");
    directory.ancestors().skip(1).any(is_temporary)
}

/// The type and the options, from `36 35 0:44 / /mnt rw - fuse.sshfs me@host: rw,user_id=0`.
fn mount_of(mounts: &str, device: u64) -> Option<(&str, &str)> {
    let device = format!("{}:{}", fs::major(device), fs::minor(device));
    let mount = mounts.lines().find(|mount| mount.split(' ').nth(2) == Some(&device))?;
    let mut words = mount.split_once(" - ")?.1.split(' ');
    words.next().zip(words.next_back())
}

fn of_mount(kind: &str, options: &str) -> FileSystem {
    let has = |start| options.split(',').any(|option| option.starts_with(start));
    // gVisor shows every mount as 9P, and says through its cache whether others may be using it.
    let is_gvisor = has("trans=fd") && has("dfltuid=");
    match kind.strip_prefix("fuse.").unwrap_or(kind) {
        "fuseblk" | "fuse-overlayfs" => FileSystem::Local,
        "9p" if is_gvisor && has("cache=fscache") => FileSystem::Local,
        "9p" if is_gvisor => FileSystem::Doubtful("a mount that gVisor shares".into()),
        "9p" => FileSystem::Network,
        subtype if NETWORK_FUSE.contains(&subtype) => FileSystem::Network,
        _ => FileSystem::Doubtful(kind.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mounts_are_told_apart() {
        const GVISOR: &str = "9p none rw,trans=fd,rfdno=4,aname=/,dfltuid=4294967294";
        let doubtful = |kind: &str| FileSystem::Doubtful(kind.into());
        for (mount, expected) in [
            ("fuse.sshfs me@host: rw", FileSystem::Network),
            ("fuse.mountpoint-s3 bucket rw", doubtful("fuse.mountpoint-s3")),
            ("virtiofs share rw", doubtful("virtiofs")),
            ("vboxsf share rw", doubtful("vboxsf")),
            ("fuseblk /dev/sdb1 rw", FileSystem::Local),
            ("9p share rw,trans=virtio,cache=fscache", FileSystem::Network),
            (&format!("{GVISOR},cache=fscache"), FileSystem::Local),
            (
                &format!("{GVISOR},cache=remote_revalidating"),
                doubtful("a mount that gVisor shares"),
            ),
        ] {
            let mounts = format!("1 0 8:1 / / rw - ext4 sda rw\n2 1 0:44 / /m rw - {mount}\n");
            let (kind, options) = mount_of(&mounts, fs::makedev(0, 44)).unwrap();
            assert_eq!(of_mount(kind, options), expected, "{mount}");
        }
    }

    #[test]
    fn locks_reach_a_server_unless_the_mount_keeps_them() {
        assert!(sends_locks("nfs4", "rw,vers=4.2,local_lock=none"));
        assert!(!sends_locks("nfs", "rw,vers=3,nolock,local_lock=all"));
        assert!(!sends_locks("cifs", "rw,nobrl"));
        assert!(!sends_locks("fuse.sshfs", "rw"));
    }

    #[test]
    fn a_temporary_directory_is_not_beneath_itself() {
        let paths = ["/tmp", "/var/tmp", "/tmpfiles/a", "/tmp/a", "/var/tmp/a/b"];
        assert_eq!(
            paths.map(|it| is_beneath_temporary(it.as_ref())),
            [false, false, false, true, true]
        );
    }
}
