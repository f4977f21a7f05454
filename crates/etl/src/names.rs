//! What to call a record's provider and event when the trace holds no schema for it.

use tracewell_dotnet::Provider;
use tracewell_model::{Cursor, Guid};

use crate::container::record::{Record, Source, item};
use crate::ids::{self, class};

/// The provider's name and the event's.
pub fn of(source: Source, record: &Record) -> (String, String) {
    match source {
        Source::Kernel(id) => ("Windows Kernel".into(), kernel_event(id)),
        Source::Classic { class, opcode } => match MERGE_CLASSES.iter().find(|known| known.0 == class) {
            Some(&(_, name, opcodes)) => {
                ("KernelTraceControl".into(), qualified(name, opcodes, opcode, opcode))
            }
            None => (class.to_string(), format!("Opcode({opcode})")),
        },
        Source::Event { provider, id, .. } => {
            let runtime = Provider::from_guid(provider);
            let name = tracelogging_name(record).or_else(|| Some(runtime?.event_name(id)?.into()));
            let provider =
                provider_name(record).or_else(|| Some(runtime?.name().into())).unwrap_or_else(|| {
                    let known = PROVIDERS.iter().find(|known| Guid::from_u128(known.0) == provider);
                    known.map_or_else(|| provider.to_string(), |known| known.1.into())
                });
            (provider, name.unwrap_or_else(|| format!("EventID({id})")))
        }
        Source::Message { guid, number } => (guid.to_string(), format!("Message({number})")),
        Source::Unknown(kind) => ("Unknown".into(), format!("HeaderType({kind})")),
    }
}

fn kernel_event(id: u16) -> String {
    match ids::group_and_opcode(id) {
        (Some(group), opcode) => qualified(group.1, KERNEL_EVENTS, id, opcode),
        (None, opcode) => format!("Group({})/Opcode({opcode})", id >> 8),
    }
}

fn qualified<K: PartialEq>(class: &str, names: &[(K, &str)], key: K, opcode: u8) -> String {
    match names.iter().find(|name| name.0 == key) {
        Some((_, name)) => format!("{class}/{name}"),
        None => format!("{class}/Opcode({opcode})"),
    }
}

fn provider_name(record: &Record) -> Option<String> {
    Some(Cursor::new(record.item(item::PROVIDER_TRAITS)?).skip(2)?.utf8()).filter(|name| !name.is_empty())
}

fn tracelogging_name(record: &Record) -> Option<String> {
    let mut schema = Cursor::new(record.item(item::TRACELOGGING_SCHEMA)?);
    schema.skip(2)?;
    // Tags run on while their top bit is set.
    while schema.u8()? & 0x80 != 0 {}
    Some(schema.utf8())
}

type Opcodes = &'static [(u8, &'static str)];

const MERGE_CLASSES: [(Guid, &str, Opcodes); 4] = [
    (
        class::IMAGE_ID,
        "ImageID",
        &[(0, "Info"), (0x20, "None"), (0x24, "DbgID_RSDS"), (0x25, "DbgID_ILRSDS"), (0x40, "FileVersion")],
    ),
    (
        class::SYSTEM_INFO,
        "SysConfig",
        &[
            (0x20, "BuildInfo"),
            (0x21, "SystemPaths"),
            (0x22, "UnknownVolume"),
            (0x23, "VolumeMapping"),
            (0x24, "NetworkInterface"),
        ],
    ),
    (class::METADATA, "MetaData", &[(0x20, "EventInfo"), (0x21, "EventMapInfo")]),
    (class::WINSAT, "WinSat", &[]),
];

const PROVIDERS: [(u128, &str); 8] = [
    (0x22fb2cd6_0e7b_422b_a0c7_2fad1fd0e716, "Microsoft-Windows-Kernel-Process"),
    (0xedd08927_9cc4_4e65_b970_c2560fb5c289, "Microsoft-Windows-Kernel-File"),
    (0x7dd42a49_5329_4832_8dfd_43d979153a88, "Microsoft-Windows-Kernel-Network"),
    (0x2f07e2ee_15db_40f1_90ef_9d7ba282188a, "Microsoft-Windows-TCPIP"),
    (0x1c95126e_7eea_49a9_a3fe_a378b03ddb4d, "Microsoft-Windows-DNS-Client"),
    (0xdd5ef90a_6398_47a4_ad34_4dcecdef795f, "Microsoft-Windows-HttpService"),
    (0xa0c1853b_5c40_4b15_8766_3cf1c58f985a, "Microsoft-Windows-PowerShell"),
    (0x2e5dba47_a3d2_4d16_8ee0_6671ffdcd7b5, "System.Threading.Tasks.TplEventSource"),
];

#[rustfmt::skip]
const KERNEL_EVENTS: &[(u16, &str)] = &[
    (0x0000, "Header"), (0x0005, "Extension"), (0x0008, "RundownComplete"), (0x0020, "EndExtension"),
    (0x0040, "DebugId"), (0x0042, "BuildInfo"), (0x0050, "PartitionInfo"),
    (0x010A, "Read"), (0x010B, "Write"), (0x010C, "ReadInit"), (0x010D, "WriteInit"),
    (0x010E, "FlushBuffers"), (0x010F, "FlushInit"),
    (0x020A, "TransitionFault"), (0x020B, "DemandZeroFault"), (0x020C, "CopyOnWrite"),
    (0x020D, "GuardPageFault"), (0x020E, "HardPageFault"), (0x020F, "AccessViolation"), (0x0220, "HardFault"),
    (0x0262, "VirtualAlloc"), (0x0263, "VirtualFree"), (0x0270, "SystemMemInfo"), (0x027D, "ProcessMemInfo"),
    (0x0280, "VirtualAllocDCStart"), (0x0281, "VirtualAllocDCStop"),
    (0x0301, "Start"), (0x0302, "Stop"), (0x0303, "DCStart"), (0x0304, "DCStop"), (0x030B, "Terminate"),
    (0x0320, "PerfCtr"), (0x0321, "PerfCtrRundown"), (0x0327, "Defunct"),
    (0x0400, "Name"), (0x0420, "FileCreate"), (0x0423, "FileDelete"), (0x0424, "FileRundown"),
    (0x0425, "MapFile"), (0x0426, "UnmapFile"), (0x0427, "MapFileDCStart"), (0x0428, "MapFileDCStop"),
    (0x0440, "Create"), (0x0441, "Cleanup"), (0x0442, "Close"), (0x0443, "Read"), (0x0444, "Write"),
    (0x0445, "SetInfo"), (0x0446, "Delete"), (0x0447, "Rename"), (0x0448, "DirEnum"), (0x0449, "Flush"),
    (0x044A, "QueryInfo"), (0x044B, "FSControl"), (0x044C, "OperationEnd"), (0x044D, "DirNotify"),
    (0x044F, "DeletePath"), (0x0450, "RenamePath"), (0x0451, "SetLinkPath"),
    (0x0501, "Start"), (0x0502, "Stop"), (0x0503, "DCStart"), (0x0504, "DCStop"), (0x0524, "CSwitch"),
    (0x0525, "CompactCSwitch"), (0x0530, "SetPriority"), (0x0531, "SetBasePriority"), (0x0532, "ReadyThread"),
    (0x0533, "SetPagePriority"), (0x0534, "SetIoPriority"), (0x0548, "SetName"),
    (0x060A, "Send"), (0x060B, "Recv"), (0x060C, "Connect"), (0x060D, "Disconnect"), (0x060E, "Retransmit"),
    (0x060F, "Accept"), (0x0610, "Reconnect"), (0x0611, "Fail"), (0x0612, "TCPCopy"), (0x061A, "SendIPV6"),
    (0x061B, "RecvIPV6"), (0x061C, "ConnectIPV6"), (0x061D, "DisconnectIPV6"), (0x061E, "RetransmitIPV6"),
    (0x061F, "AcceptIPV6"), (0x0620, "ReconnectIPV6"), (0x0622, "TCPCopyIPV6"),
    (0x080A, "Send"), (0x080B, "Recv"), (0x0811, "Fail"), (0x081A, "SendIPV6"), (0x081B, "RecvIPV6"),
    (0x090A, "Create"), (0x090B, "Open"), (0x090C, "Delete"), (0x090D, "Query"), (0x090E, "SetValue"),
    (0x090F, "DeleteValue"), (0x0910, "QueryValue"), (0x0911, "EnumerateKey"), (0x0912, "EnumerateValueKey"),
    (0x0913, "QueryMultipleValue"), (0x0914, "SetInformation"), (0x0915, "Flush"), (0x0916, "KCBCreate"),
    (0x0917, "KCBDelete"), (0x0918, "KCBRundownBegin"), (0x0919, "KCBRundownEnd"), (0x091A, "Virtualize"),
    (0x091B, "Close"),
    (0x0B0A, "CPU"), (0x0B0B, "PhyDisk"), (0x0B0C, "LogDisk"), (0x0B0D, "NIC"), (0x0B0E, "Video"),
    (0x0B0F, "Services"), (0x0B10, "Power"), (0x0B11, "Network"), (0x0B12, "OpticalDisk"), (0x0B15, "IRQ"),
    (0x0B16, "PnP"), (0x0B17, "IDEChannel"), (0x0B18, "NumaNode"), (0x0B19, "Platform"),
    (0x0B1A, "ProcessorGroup"), (0x0B1B, "ProcessorNumber"), (0x0B1C, "DPI"), (0x0B23, "Processor"),
    (0x0F22, "Mark"), (0x0F2E, "Sample"), (0x0F2F, "PMCSample"), (0x0F32, "ISRMessage"),
    (0x0F33, "SysClEnter"), (0x0F34, "SysClExit"), (0x0F42, "ThreadedDPC"), (0x0F43, "ISR"), (0x0F44, "DPC"),
    (0x0F45, "TimerDPC"), (0x0F48, "SetInterval"), (0x0F49, "CollectionStart"), (0x0F4A, "CollectionEnd"),
    (0x1020, "Create"), (0x1021, "Alloc"), (0x1022, "ReAlloc"), (0x1023, "Destroy"), (0x1024, "Free"),
    (0x1402, "Unload"), (0x1403, "DCStart"), (0x1404, "DCStop"), (0x030A, "Load"), (0x1421, "KernelBase"),
    (0x1422, "HypercallPage"),
    (0x1820, "Stack"), (0x1822, "KeyCreate"), (0x1823, "KeyDelete"), (0x1824, "KeyRundown"),
    (0x1825, "StackKeyKernel"), (0x1826, "StackKeyUser"),
];
