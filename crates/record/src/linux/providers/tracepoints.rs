//! The kernel's tracepoints, as tracefs describes them. Layouts differ between kernels, so they are read each time.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

use super::point::{Field, Form, Hook, Place, Point};
use crate::linux::{procfs, remedy};
use crate::provider::{Source, wildcard};
use crate::{Error, Listed, Problem};

pub struct Tracefs {
    events: PathBuf,
    _mount: Option<OwnedFd>,
}

fn folders_in(folder: &Path) -> Vec<String> {
    let folders = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut names: Vec<_> = folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

impl Tracefs {
    /// Where none is mounted, this makes a mount that is in no one's tree, and ends with its descriptor.
    pub fn open() -> Result<Self, Problem> {
        // Its folders can be listed even then.
        if remedy::is_locked_down() {
            return Err(remedy::tracefs_refused(&std::io::Error::from_raw_os_error(libc::EPERM)));
        }
        let mut mounted =
            ["/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"].map(PathBuf::from).into_iter();
        if let Some(events) = mounted.find(|events| events.read_dir().is_ok()) {
            return Ok(Self { events, _mount: None });
        }
        let mount = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC).and_then(|context| {
            fsconfig_create(&context)?;
            fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::MOUNT_ATTR_RDONLY)
        });
        let mount = mount.map_err(|cause| remedy::tracefs_refused(&cause.into()))?;
        Ok(Self { events: format!("/proc/self/fd/{}/events", mount.as_raw_fd()).into(), _mount: Some(mount) })
    }

    fn points(&self, is_wanted: impl Fn(&str, &str) -> bool, may_name_anyone: bool) -> Vec<Point> {
        let mut points = Vec::new();
        // The tracer's own events are not tracepoints.
        for group in folders_in(&self.events).into_iter().filter(|group| group != "ftrace") {
            for name in
                folders_in(&self.events.join(&group)).into_iter().filter(|name| is_wanted(&group, name))
            {
                let Some(format) = procfs::text(self.events.join(&group).join(&name).join("format")) else {
                    continue;
                };
                let fields = format.lines().filter_map(|line| parse_field(line, group == "syscalls"));
                let fields =
                    fields.filter(|field| may_name_anyone || !field.name.ends_with("comm")).collect();
                let hook = procfs::field(&format, "ID").map(Hook::Tracepoint);
                points.extend(hook.map(|hook| Point::new(group.clone(), name, hook, fields)));
            }
        }
        points
    }

    /// A tracepoint's id, and where each of these fields begins.
    pub fn layout(&self, group: &str, name: &str, wanted: &[&str]) -> Option<(u64, Vec<usize>)> {
        let format = procfs::text(self.events.join(group).join(name).join("format"))?;
        let fields: Vec<Field> = format.lines().filter_map(|line| parse_field(line, false)).collect();
        let offset_of =
            |name: &&str| fields.iter().find(|field| field.name == *name).map(|field| field.offset.into());
        Some((procfs::field(&format, "ID")?, wanted.iter().map(offset_of).collect::<Option<_>>()?))
    }

    pub fn find(&self, group: &str, name: &str, may_name_anyone: bool) -> Vec<Point> {
        let [group, name] = [group, name].map(wildcard);
        self.points(|its_group, its_name| group.matches(its_group) && name.matches(its_name), may_name_anyone)
    }
}

/// Those for whose `GROUP:NAME` `is_wanted` holds.
pub fn list_tracepoints(is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<Listed>, Error> {
    let tracefs = Tracefs::open().map_err(|Problem { cause, remedy }| Error::Unavailable {
        what: "tracepoints".into(),
        problem: format!("{cause}. {remedy}"),
    })?;
    let listed = |point: Point| Listed {
        fields: point.field_names(),
        source: Source::Tracepoint { group: point.provider, name: point.name },
    };
    Ok(tracefs
        .points(|group, name| is_wanted(&format!("{group}:{name}")), true)
        .into_iter()
        .map(listed)
        .collect())
}

/// The size of a C type, as formats spell it.
fn size_of_type(kind: &str) -> usize {
    let has = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
    [(8, &["64", "long"][..]), (4, &["32", "int"]), (2, &["16", "short"])]
        .iter()
        .find(|(_, parts)| has(parts))
        .map_or(1, |found| found.0)
}

/// Reads `field:TYPE NAME[N]; offset:8; size:4; signed:1;`. A system call's strings are still the caller's.
fn parse_field(line: &str, is_system_call: bool) -> Option<Field> {
    let mut parts = line.trim().strip_prefix("field:")?.split(';');
    let declaration = parts.next()?;
    let mut number = || parts.next()?.split_once(':')?.1.parse::<u32>().ok();
    let offset = number()?;
    let bytes = number()?;
    let is_signed = number()? == 1;
    let (declaration, length) = match declaration.strip_suffix(']') {
        Some(array) => array.split_once('[').map(|(declaration, length)| (declaration, Some(length)))?,
        None => (declaration, None),
    };
    let (kind, name) = declaration.rsplit_once(' ')?;
    let place = match kind.split(' ').next()? {
        "__data_loc" => Place::AtDataLoc,
        "__rel_loc" => Place::AtRelLoc,
        _ if is_system_call && kind == "const char *" && !["buf", "u_msg_ptr", "value"].contains(&name) => {
            Place::UserText
        }
        _ => Place::InContext,
    };
    let is_located = matches!(place, Place::AtDataLoc | Place::AtRelLoc);
    // A program is given neither the common fields nor what the tracer adds to a system call.
    if name.starts_with("common_") || is_system_call && is_located {
        return None;
    }
    let is_text = kind.contains("char") && !kind.contains("unsigned");
    let is_int = is_system_call && ["int", "pid_t"].contains(&kind);
    let form = match length {
        _ if place == Place::UserText || is_text && (is_located || length.is_some()) => Form::Text,
        Some(length) => {
            let each = length.parse().ok().and_then(|length| bytes.checked_div(length));
            Form::Integers { bytes: each.map_or(size_of_type(kind), |each| each as usize), is_signed }
        }
        None if is_located => Form::Integers { bytes: size_of_type(kind), is_signed },
        None if kind.contains('*') => Form::Address,
        None if bytes > 8 => Form::Integers { bytes: 1, is_signed: false },
        // Formats call every argument of a system call unsigned and 8 bytes wide.
        None => Form::Integer { is_signed: is_signed || is_int },
    };
    Some(Field {
        name: name.into(),
        form,
        place,
        offset: offset.try_into().ok()?,
        bytes: if is_int { 4 } else { bytes },
        displacement: 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_field_gets_its_form() {
        for (declaration, bytes, form, place) in [
            ("char prev_comm[16]", 16, Form::Text, Place::InContext),
            ("__data_loc char[] filename", 4, Form::Text, Place::AtDataLoc),
            ("__rel_loc u32[] ids", 4, Form::Integers { bytes: 4, is_signed: false }, Place::AtRelLoc),
            ("unsigned long args[6]", 48, Form::Integers { bytes: 8, is_signed: false }, Place::InContext),
            (
                "__u8 saddr[sizeof(struct sockaddr_in6)]",
                28,
                Form::Integers { bytes: 1, is_signed: false },
                Place::InContext,
            ),
            ("const char * name", 8, Form::Address, Place::InContext),
            ("dev_t dev", 4, Form::Integer { is_signed: false }, Place::InContext),
        ] {
            let field =
                parse_field(&format!("\tfield:{declaration};\toffset:8;\tsize:{bytes};\tsigned:0;"), false)
                    .unwrap();
            assert_eq!((field.form, field.place), (form, place), "{declaration}");
        }
    }
}
