//! WPA's tables and columns, as this program's views and their columns.

pub struct Table {
    /// How the GUID of its graph begins.
    guid: &'static str,
    pub title: &'static str,
    pub view: &'static str,
    /// What the view's rows must meet, as `--where` takes it.
    pub conditions: &'static [&'static str],
    /// `NAME|NAME=FORM:SQL`, with `;` between them. The form is a letter of [`Form`].
    columns: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// `v`
    Value,
    /// `p`: a name and a pid, as `NAME,PID`.
    Process,
    /// `s`
    Stack,
    /// `t`
    Time,
    /// `d`
    Duration,
    /// `i`: the part of a duration that is in the selected time.
    InView,
    /// `%`: that as a share of all CPUs.
    Share,
    /// `b`
    Bytes,
    /// `n`: 1 for each row.
    Count,
}

#[derive(Clone)]
pub struct Column {
    pub form: Form,
    /// Over the view's columns. One after `before_` is that of the thread's previous row.
    pub sql: String,
}

const SHARED: &str = "Process=p:process,pid; Process Name=v:process; Process Id|PID=v:pid; Count=n:1";
const OF_THREADS: &str = "Thread ID|ThreadID|Thread=v:tid; Thread Name=v:thread; Stack=s:stack";

const TABLES: [Table; 15] = [
    Table {
        guid: "b855361e",
        title: "CPU Usage (Sampled)",
        view: "cpu_sampled",
        conditions: &[],
        columns: "Weight=d:weight; Weight (in view)=i:weight; % Weight=%:weight; TimeStamp=t:time_ns; Module=v:module; \
                  Function=v:function; CPU=v:cpu; DPC/ISR=v:context; All Count=n:1",
    },
    Table {
        guid: "2adccbce",
        title: "PMC Rollover",
        view: "cpu_sampled",
        conditions: &["event != cpu"],
        columns: "Counter=v:event; Weight=v:weight; TimeStamp=t:time_ns; Module=v:module; Function=v:function; CPU=v:cpu",
    },
    Table {
        guid: "c58f5fea",
        title: "CPU Usage (Precise)",
        view: "cpu_precise",
        conditions: &[],
        columns: "New Process=p:process,pid; New Process Name=v:process; New Thread Id=v:tid; New Thread Stack=s:before_stack; \
                  Readying Process=p:before_waker_process,before_waker_pid; Readying Process Name=v:before_waker_process; \
                  Readying Thread Id=v:before_waker_tid; Ready Thread Stack=s:before_waker_stack; Cpu=v:cpu; \
                  CPU Usage|New Switch-In Time=d:running_ns; CPU Usage (in view)=i:running_ns; % CPU Usage=%:running_ns; \
                  Time Since Last=d:before_duration_ns; Waits=d:before_waiting_ns; Ready=d:before_ready_ns; \
                  Count:Waits|Count: Waits=n:before_preempted = 0; Switch-In Time=t:time_ns; Last Switch-Out Time=t:before_time_ns; \
                  Ready Time=t:time_ns - before_ready_ns; Next Switch-Out Time=t:time_ns + running_ns; New In Pri=v:priority; \
                  New Prev Wait Reason=v:before_reason; Ready Thread In DPC=v:before_woken_by",
    },
    Table {
        guid: "12c5387c",
        title: "Disk Usage",
        view: "disk_io",
        conditions: &[],
        columns: "Path Name|Path Tree=v:path; IO Type=v:operation; IO Init Stack=s:stack; Size=b:bytes; IO Time=d:duration_ns; \
                  Disk Service Time=d:service_ns; Init Time=t:time_ns; Complete Time=t:time_ns + duration_ns; Disk=v:disk; \
                  Min Offset|Offset=v:offset; QD/I - Queue Depth at Init Time=v:queue_depth - 1",
    },
    Table {
        guid: "e2a7d340",
        title: "File I/O",
        view: "file_io",
        conditions: &[],
        columns: "File Name|File Path=v:path; Event Type=v:operation; Size=b:bytes; Offset=v:offset; Result=v:result; \
                  Duration=d:duration_ns; Start=t:time_ns; End=t:time_ns + duration_ns",
    },
    Table {
        guid: "7c60aeff",
        title: "Hard Faults",
        view: "faults",
        conditions: &["kind = hard"],
        columns: "File Name|File Path|Path Tree=v:path; ByteCount=b:bytes; IO Time|Max IO Time|Avg IO Time=d:duration_ns; \
                  Log Time=t:time_ns + duration_ns; Virtual Address=v:address",
    },
    Table {
        guid: "e97b189d",
        title: "Registry",
        view: "registry",
        conditions: &[],
        columns: "Entire Key (Base+Remainder)|Entire Key (Base+Remainder) Tree=v:key; Operation=v:operation; Status=v:result; \
                  Operation Time=t:time_ns; Elapsed Time=d:duration_ns",
    },
    Table {
        guid: "04f69f98",
        title: "Generic Events",
        view: "events",
        conditions: &[],
        columns: "Provider Name=v:provider; Event Name=v:event; Task Name=v:substr(event, 1, instr(event || '/', '/') - 1); \
                  Opcode Name=v:substr(event, instr(event || '/', '/') + 1); Cpu=v:cpu; Time=t:time_ns",
    },
    Table {
        guid: "1ce7fd53",
        title: "Regions of Interest",
        view: "spans",
        conditions: &[],
        columns: "Region|Region Friendly Name=v:name; Instance Name=v:detail; Start Process=p:process,pid; Start Thread=v:tid; \
                  Start Process Name=v:process; Duration=d:duration_ns; Start Time=t:time_ns; Stop Time=t:time_ns + duration_ns",
    },
    Table {
        guid: "b186f02d",
        title: "Processes",
        view: "processes",
        conditions: &[],
        columns: "Process|Process Tree=p:name,pid; Process Name=v:name; Command Line=v:command_line; Parent PID|Parent Process ID=v:parent_pid; \
                  Exit Code=v:exit_code; Start Time=t:start_ns; End Time=t:end_ns; \
                  Duration|Avg Duration=d:coalesce(end_ns, TRACE_END) - coalesce(start_ns, 0); \
                  Lifetime=v:iif(start_ns is null and end_ns is null, 'Permanent', 'Transient')",
    },
    Table {
        guid: "a20f1ccd",
        title: "Thread Lifetimes",
        view: "threads",
        conditions: &[],
        columns: "Thread ID=v:tid; Thread Name=v:name; Start Time=t:start_ns; End Time=t:end_ns; \
                  Duration=d:coalesce(end_ns, TRACE_END) - coalesce(start_ns, 0); \
                  Lifetime=v:iif(start_ns is null and end_ns is null, 'Permanent', 'Transient')",
    },
    Table {
        guid: "a1df89f9",
        title: "Images",
        view: "images",
        conditions: &[],
        columns: "Image Name=v:module; Image Path=v:path; ImageSize=b:bytes; Start Time=t:start_ns; End Time=t:end_ns",
    },
    Table {
        guid: "3dd69094",
        title: "Virtual Memory Snapshots",
        view: "counters",
        conditions: &["pid != null", "name ~ ^((private_)?working_set|commit|virtual)_bytes$"],
        columns: "Time=t:time_ns; Working Set=b:iif(name = 'working_set_bytes', value, null); \
                  Private Working Set=b:iif(name = 'private_working_set_bytes', value, null); \
                  Commit=b:iif(name = 'commit_bytes', value, null); Virtual Size=b:iif(name = 'virtual_bytes', value, null)",
    },
    Table {
        guid: "e6a4a964",
        title: "VirtualAlloc Commit LifeTimes",
        view: "allocations",
        conditions: &["kind = virtual", "operation = allocate"],
        columns: "Commit Stack=s:stack; Size=b:bytes; Commit Time=t:time_ns; Address=v:address",
    },
    Table {
        guid: "1a64d983",
        title: "Heap Allocations",
        view: "allocations",
        conditions: &["kind = heap", "operation = allocate"],
        columns: "Size=b:bytes; AllocTime=t:time_ns; Address=v:address",
    },
];

pub fn find(guid: &str) -> Option<&'static Table> {
    let guid = guid.trim_start_matches('{').to_lowercase();
    TABLES.iter().find(|table| guid.starts_with(table.guid))
}

/// WPA 6.3 names some tables by an element of their own, where later versions have a GUID.
pub fn find_by_element(name: &str) -> Option<&'static Table> {
    find(match name.strip_suffix("GraphTreeItem")? {
        "CpuSampling" => "b855361e",
        "CpuSchedulingWithReadyThread" => "c58f5fea",
        "DiskIO" => "12c5387c",
        "GenericEvents" => "04f69f98",
        "MemInfoWs" => "3dd69094",
        "CommitLifetime" => "e6a4a964",
        "FullHeap" => "1a64d983",
        _ => return None,
    })
}

/// WPA 6.3 ends a column's name with its unit, as in `Waits (us)`: the name without it, and its cell format.
pub fn split_unit(name: &str) -> (&str, Option<&'static str>) {
    let units = [(" (s)", "sN"), (" (ms)", "mN"), (" (us)", "uN"), (" (MB)", "MB")];
    units
        .iter()
        .find_map(|&(unit, format)| Some((name.strip_suffix(unit)?, Some(format))))
        .unwrap_or((name, None))
}

impl Table {
    /// Letter case, spaces and a unit do not matter, as they differ between WPA's versions.
    pub fn column(&self, name: &str) -> Option<Column> {
        let plain = |name: &str| split_unit(name).0.replace(' ', "").to_lowercase();
        let position =
            name.strip_prefix("Field ").and_then(|number| number.parse::<u32>().ok()?.checked_sub(1));
        if let Some(position) = position.filter(|_| self.view == "events") {
            return Some(Column {
                form: Form::Value,
                sql: format!("(select value from json_each(fields) limit 1 offset {position})"),
            });
        }
        let has_threads = !["processes", "threads", "images", "counters"].contains(&self.view);
        let lists = [self.columns, SHARED].into_iter().chain(has_threads.then_some(OF_THREADS));
        let mut all = lists.flat_map(|list| list.split("; ")).filter_map(|column| column.split_once('='));
        let (form, sql) = all
            .find(|(names, _)| names.split('|').any(|known| plain(known) == plain(name)))?
            .1
            .split_once(':')?;
        let form = match form {
            "p" => Form::Process,
            "s" => Form::Stack,
            "t" => Form::Time,
            "d" => Form::Duration,
            "i" => Form::InView,
            "%" => Form::Share,
            "b" => Form::Bytes,
            "n" => Form::Count,
            _ => Form::Value,
        };
        Some(Column { form, sql: sql.into() })
    }
}

impl Column {
    /// What a cell holds, before any unit. `FROM_NS` and `TO_NS` are the ends of the selected time.
    pub fn value(&self) -> String {
        match (self.form, &*self.sql) {
            (Form::Process, sql) => {
                let (name, pid) = sql.split_once(',').unwrap_or_default();
                format!("coalesce({name}, 'Unknown') || coalesce(' (' || {pid} || ')', '')")
            }
            (Form::InView | Form::Share, sql) => {
                format!("max(0, min(time_ns + {sql}, TO_NS) - max(time_ns, FROM_NS))")
            }
            (_, sql) => format!("({sql})"),
        }
    }

    /// The view's own column, if it is no more than that.
    #[cfg(feature = "viewer")]
    pub fn field(&self) -> Option<&str> {
        let field = self.sql.split(',').next()?.trim_start_matches("before_");
        field.chars().all(|letter| letter.is_ascii_lowercase() || letter == '_').then_some(field)
    }
}
