//! The kernel events that xperf's `-stackwalk` names, each with the flag that makes it occur.

use tracewell_model::flags::*;

use crate::flags::source_of;

/// Each event's hook id is in hex after `=`, or else one more than the last (ntwmi.h).
const TABLE: [(&str, &str); 33] = [
    (
        PROC_THREAD,
        "ProcessCreate=0301 ProcessDelete ThreadCreate=0501 ThreadDelete ThreadDCStart ThreadDCEnd",
    ),
    (LOADER, "ImageLoad=030A ImageUnload=1402"),
    (PROFILE, "Profile=0F2E"),
    (PMC_PROFILE, "PmcInterrupt=0F2F"),
    (CSWITCH, "CSwitch=0524"),
    (DISPATCHER, "ReadyThread=0532"),
    (PRIORITY, "ThreadSetPriority=0530 ThreadSetBasePriority"),
    (SYSCALL, "SyscallEnter=0F33 SyscallExit"),
    (DPC, "DpcExecute=0F65"),
    (KQUEUE, "KernelQueueEnqueue=053E KernelQueueDequeue"),
    (TIMER, "TimerSetPeriodic=0F52 TimerSetOneShot"),
    (DISK_IO_INIT, "DiskReadInit=010C DiskWriteInit DiskFlushInit=010F"),
    (SPLIT_IO, "SplitIO=1B20"),
    (
        FILE_IO_INIT,
        "FileCreate=0440 FileCleanup FileClose FileRead FileWrite FileSetInformation FileDelete FileRename FileDirEnum \
         FileFlush FileQueryInformation FileFSCTL FileDirNotify=044D",
    ),
    (FILE_IO, "FileOpEnd=044C"),
    (VAMAP, "MapFile=0425 UnMapFile"),
    (FLT_IO_INIT, "MiniFilterPreOpInit=0460 MiniFilterPostOpInit"),
    (
        REGISTRY,
        "RegCreateKey=090A RegOpenKey RegDeleteKey RegQueryKey RegSetValue RegDeleteValue RegQueryValue RegEnumerateKey \
         RegEnumerateValueKey RegQueryMultipleValue RegSetInformation RegFlush RegKcbCreate RegKcbDelete \
         RegVirtualize=091A RegCloseKey RegSetSecurity RegQuerySecurity",
    ),
    (REG_HIVE, "RegHiveInit=0924 RegHiveDestroy RegHiveLink RegHiveDirty=0928"),
    (HARD_FAULTS, "HardFault=0220"),
    (
        ALL_FAULTS,
        "PagefaultTransition=020A PagefaultDemandZero PagefaultCopyOnWrite PagefaultGuard PagefaultHard PagefaultAV",
    ),
    (VIRT_ALLOC, "VirtualAlloc=0262 VirtualFree"),
    (CONTMEMGEN, "ContiguousMemoryGeneration=0271"),
    (
        REFSET,
        "PageAccess=0276 PageRelease PageRangeAccess PageRangeRelease PageAccessEx=0282 PageRemovedfromWorkingSet \
         PagefileBackedImageMapping=0269 PagefileMappedSectionCreate=0249 PagefileMappedSectionDelete=024F \
         HeapRangeCreate=0265 HeapRangeReserve HeapRangeRelease HeapRangeDestroy",
    ),
    (POOL, "PoolAlloc=0E20 PoolAllocSession PoolFree PoolFreeSession"),
    (
        ALPC,
        "AlpcSendMessage=1A21 AlpcReceiveMessage AlpcWaitForReply AlpcWaitForNewMessage AlpcUnwait AlpcConnectRequest \
         AlpcConnectSuccess AlpcConnectFail AlpcClosePort",
    ),
    (
        POWER,
        "PowerSetPowerAction=1222 PowerSetPowerActionReturn PowerSetDevicesState PowerSetDevicesStateReturn \
         PowerDeviceNotify PowerDeviceNotifyComplete PowerSessionCallout PowerSessionCalloutReturn PowerPreSleep=1230 \
         PowerPostSleep PowerPerfStateChange=1233 PowerIdleStateChange=1235 PowerThermalConstraint",
    ),
    (
        CC,
        "CcWorkitemEnqueue=1600 CcWorkitemDequeue CcWorkitemComplete CcReadAhead CcWriteBehind CcLazyWriteScan \
         CcCanIWriteFail CcFlushCache=1609 CcFlushSection",
    ),
    (OB_HANDLE, "HandleCreate=1120 HandleClose HandleDuplicate"),
    (OB_OBJECT, "ObjectCreate=1130 ObjectDelete ObjectReference ObjectDereference"),
    (
        NO_FLAG,
        "Mark=0F22 ProfileSetInterval=0F48 ThreadPoolCallbackEnqueue=1C20 ThreadPoolCallbackDequeue \
         ThreadPoolCallbackStart ThreadPoolCallbackStop ThreadPoolCallbackCancel ThreadPoolCreate ThreadPoolClose \
         ThreadPoolSetMinThreads ThreadPoolSetMaxThreads",
    ),
    (HEAP, "HeapCreate=1020 HeapAlloc HeapRealloc HeapDestroy HeapFree"),
    (NO_FLAG, "CritSecCollision=1722"),
];

/// Of events that no kernel flag is known to turn on.
const NO_FLAG: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackEvent {
    pub name: &'static str,
    pub hook: u16,
    pub flag: Option<&'static str>,
}

pub fn all() -> impl Iterator<Item = StackEvent> {
    TABLE.into_iter().flat_map(|(flag, events)| {
        events.split(' ').scan(0, move |hook, word| {
            let (name, digits) = word.split_once('=').unwrap_or((word, ""));
            *hook = u16::from_str_radix(digits, 16).unwrap_or(*hook + 1);
            Some(StackEvent { name, hook: *hook, flag: Some(flag).filter(|&flag| flag != NO_FLAG) })
        })
    })
}

/// The events that stand for a flag. The end of a file operation is left out: its start has the stack that matters.
pub fn of_flag(flag: &str) -> impl Iterator<Item = StackEvent> {
    let is_its = move |own: &str| source_of(own) == source_of(flag);
    all().filter(move |event| event.flag.is_some_and(is_its) && event.name != "FileOpEnd")
}

/// By its name in any letter case, or by its hook id as `0x0501`.
pub fn find(text: &str) -> Option<StackEvent> {
    let hook = text.to_lowercase().strip_prefix("0x").and_then(|digits| u16::from_str_radix(digits, 16).ok());
    let known = all().find(|event| event.name.eq_ignore_ascii_case(text) || Some(event.hook) == hook);
    known.or(hook.map(|hook| StackEvent { name: "a hook id", hook, flag: None }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_events_end_at_their_known_ids_and_every_flag_exists() {
        for (name, hook) in
            [("filefsctl", 0x044B), ("RegKcbDelete", 0x0917), ("AlpcClosePort", 0x1A29), ("0x20f", 0x020F)]
        {
            assert_eq!(find(name).unwrap().hook, hook, "{name}");
        }
        assert!(
            all().filter_map(|event| event.flag).all(|flag| crate::flags::names().any(|known| known == flag))
        );
    }
}
