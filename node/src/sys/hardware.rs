//! Describes the machine from Linux's `/proc` and `/sys`. On other systems, some fields are
//! omitted.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::Path,
};

use ringleader_proto::{control::Hardware, truncate_text};

/// Describes this machine's hardware. `cpus` lists the CPUs that this process may use.
pub fn describe_hardware(cpus: &[u32]) -> Hardware {
    let system = rustix::system::uname();
    let [name, release, architecture] =
        [system.sysname(), system.release(), system.machine()].map(|field| field.to_string_lossy());
    let read_siblings = |cpu| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        fs::read_to_string(&path).unwrap_or(path)
    };
    let mut seen = HashSet::new();
    Hardware {
        cpu: truncate_text(read_cpu_model().unwrap_or(architecture.into())),
        kernel: format!("{name} {release}"),
        cores: cpus.iter().copied().filter(|&cpu| seen.insert(read_siblings(cpu))).collect(),
        quota_millicores: read_quota_millicores(),
    }
}

fn read_cpu_model() -> Option<String> {
    let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines();
    let line = lines.map_while(Result::ok).find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().into())
}

/// Returns the lowest cgroup CPU quota of this process, in millicores.
pub fn read_quota_millicores() -> Option<u64> {
    find_min_quota(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").ok()?)
}

/// `groups` has a line `number:controllers:path` per hierarchy. In cgroup v2, `controllers` is
/// empty.
fn find_min_quota(root: &Path, groups: &str) -> Option<u64> {
    let find_hierarchy_quota = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
        let (root, files) = match controllers {
            "" => (root.into(), &["cpu.max"][..]),
            _ if controllers.split(',').any(|name| name == "cpu") => {
                (root.join("cpu"), &["cpu.cfs_quota_us", "cpu.cfs_period_us"][..])
            }
            _ => return None,
        };
        let read_quota = |group: &Path| {
            let read = |file: &&str| fs::read_to_string(root.join(group).join(file));
            let text: String = files.iter().flat_map(read).collect();
            // An unlimited quota is `max` or `-1`, and neither parses as `u64`.
            let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok());
            numbers.next()??.saturating_mul(1000).checked_div(numbers.next()??)
        };
        // A container may see only its own group, at the root, so every ancestor is tried.
        Path::new(path).ancestors().filter_map(read_quota).min()
    };
    groups.lines().filter_map(find_hierarchy_quota).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn minimum_ancestor_quota_applies_in_cgroup_v1_and_v2() {
        let root = tempfile::tempdir().unwrap();
        for (file, text) in [
            ("a/cpu.max", "10000 100000\n"),
            ("a/b/cpu.max", "50000 100000\n"),
            ("free/cpu.max", "max 100000\n"),
            ("cpu/cpu.cfs_quota_us", "150000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(find_min_quota(root.path(), "0::/a/b\n"), Some(100));
        assert_eq!(find_min_quota(root.path(), "3:cpuset:/a\n0::/free\n"), None);
        assert_eq!(find_min_quota(root.path(), "1:cpu,cpuacct:/docker/unseen\n0::/\n"), Some(1500));
    }
}
