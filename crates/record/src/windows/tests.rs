//! Windows' rules for consoles, jobs, commands and files. Wine follows these too.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::windows::io::AsRawHandle;
use std::process::{Command, Stdio};
use std::ptr::null;
use std::sync::mpsc;

use windows_sys::Win32::System::Console::CTRL_CLOSE_EVENT;
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::*;
use crate::destination::{Destination, Standing};
use crate::unsaved::Unsaved;

#[test]
fn a_closing_console_waits_until_the_recording_is_saved() {
    let unsaved = Unsaved::new();
    let (sender, returned) = mpsc::channel();
    std::thread::spawn(move || sender.send(console::handle(CTRL_CLOSE_EVENT)));
    while console::interruption() != Some(Interruption::Closing) {
        std::thread::yield_now();
    }
    assert!(returned.recv_timeout(Duration::from_millis(100)).is_err());
    drop(unsaved);
    assert_eq!(returned.recv(), Ok(1));
}

#[test]
fn a_recorder_leaves_its_job_where_it_may_and_starts_where_it_may_not() {
    // SAFETY: a job with no name and the usual rights, which ends no process as it closes.
    let job = unsafe { CreateJobObjectW(null(), null()) };
    // SAFETY: both handles are open.
    assert_ne!(unsafe { AssignProcessToJobObject(job, GetCurrentProcess()) }, 0);
    for (flags, expected) in [(JOB_OBJECT_LIMIT_BREAKAWAY_OK, 0), (0, 1)] {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let size = size_of_val(&limits) as u32;
        // SAFETY: the size is that of the structure, which is the one for this class.
        unsafe {
            SetInformationJobObject(job, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
        };
        let mut child =
            spawn_to_outlive(Command::new("cmd").stdin(Stdio::piped()).stdout(Stdio::null())).unwrap();
        let mut is_in_job = -1;
        // SAFETY: both handles are open, and the result goes to a local.
        unsafe { IsProcessInJob(child.as_raw_handle(), job, &mut is_in_job) };
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(is_in_job, expected);
    }
}

#[test]
fn a_script_is_found_without_its_ending() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("npm.cmd"), "@exit 7\r\n").unwrap();
    let program = MACHINE.find_program(folder.path().join("npm").as_os_str()).unwrap();
    assert_eq!(Command::new(program).status().unwrap().code(), Some(7));
}

#[test]
fn a_stop_command_keeps_its_quotes() {
    let folder = tempfile::tempdir().unwrap();
    let [file, copy] = ["my trace.twl", "my copy.twl"].map(|name| folder.path().join(name));
    fs::write(&file, "trace").unwrap();
    crate::stop_command::run(&format!(r#"type "%TRACEWELL_FILE%" > "{}""#, copy.display()), &[], &file)
        .unwrap();
    assert_eq!(fs::read_to_string(copy).unwrap(), "trace");
}

#[test]
fn a_recording_is_saved_though_the_earlier_ones_are_open() {
    let folder = tempfile::tempdir().unwrap();
    let destination = Destination::unchecked(&folder.path().join("trace.twl"));
    let mut viewed = Vec::new();
    for _ in 0..3 {
        let write =
            |file: &Path| tracewell_store::save(Default::default(), file, &Default::default()).map(drop);
        let saved = destination.save(Standing::default(), write).unwrap();
        viewed.push(File::open(saved).unwrap());
    }
}

#[test]
fn a_journal_is_known_to_grow() {
    let folder = tempfile::tempdir().unwrap();
    let (_journal, place) =
        crate::journals::create(&Options::new(folder.path().join("trace.twl")), &[]).unwrap();
    assert!(
        tracewell_store::journal::is_growing(&place) && !tracewell_store::journal::is_growing(folder.path())
    );
}

#[test]
fn the_installation_and_the_prefixes_of_shares_are_known() {
    let folder = MACHINE.installation().unwrap().windows_folder;
    assert!(MACHINE.image(&format!(r"{folder}\system32\kernel32.dll")).unwrap().version.is_some());
    assert!(MACHINE.volumes().contains(&(r"\Device\LanmanRedirector\".into(), r"\\".into())));
}

#[test]
#[ignore = "needs an elevated prompt"]
fn changes_to_the_real_registry_are_undone() {
    let owner = format!("test {}", std::process::id());
    let key = format!(r"SOFTWARE\Tracewell {owner}");
    let changes = etw::changes::Changes { registry: &*MACHINE, owner: &owner };
    changes.set(&format!(r"{key}\below"), "Value", &Value::word(7)).unwrap();
    assert_eq!(MACHINE.read_value(&format!(r"{key}\below"), "Value"), Some(Value::word(7)));
    changes.undo().unwrap();
    assert!(MACHINE.list_key(&key).is_none() && !etw::changes::owners(&*MACHINE).contains(&owner));
}
