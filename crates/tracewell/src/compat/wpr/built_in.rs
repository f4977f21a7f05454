//! WPR's built-in profiles. What they hold differs between versions of Windows, so these give what each is for.

use tracewell_record::Options;
use tracewell_record::flags::Flags;
use tracewell_record::provider::{Provider, Source};

const CPU: &str = "PROFILE CSWITCH DISPATCHER";
const GRAPHICS: &str = "Microsoft-Windows-DxgKrnl Microsoft-Windows-DXGI Microsoft-Windows-Dwm-Core";

pub struct BuiltIn {
    pub name: &'static str,
    pub description: &'static str,
    /// Flags, with spaces between them: those that get stacks unless the profile is light, and others.
    flags: [&'static str; 2],
    providers: &'static str,
}

const fn profile(
    name: &'static str,
    description: &'static str,
    flags: [&'static str; 2],
    providers: &'static str,
) -> BuiltIn {
    BuiltIn { name, description, flags, providers }
}

pub const PROFILES: [BuiltIn; 25] = [
    profile(
        "GeneralProfile",
        "First level triage",
        [CPU, "DISK_IO HARD_FAULTS DPC INTERRUPT MEMINFO MEMINFO_WS"],
        "",
    ),
    profile("CPU", "CPU usage", [CPU, ""], ""),
    profile("DiskIO", "Disk I/O activity", ["DISK_IO HARD_FAULTS", ""], ""),
    profile("FileIO", "File I/O activity", ["FILE_IO DISK_IO", ""], ""),
    profile("Registry", "Registry I/O activity", ["REGISTRY", "REG_HIVE"], ""),
    profile(
        "Network",
        "Networking I/O activity",
        ["PROFILE", "NETWORKTRACE"],
        "Microsoft-Windows-TCPIP Microsoft-Windows-Winsock-AFD",
    ),
    profile("Heap", "Heap usage", ["HEAP VIRT_ALLOC", ""], ""),
    profile("Pool", "Pool usage", ["POOL", ""], ""),
    profile("VirtualAllocation", "VirtualAlloc usage", ["VIRT_ALLOC", "MEMINFO MEMINFO_WS"], ""),
    profile("Audio", "Audio glitches", [CPU, "DPC INTERRUPT"], "Microsoft-Windows-Audio"),
    profile("Video", "Video glitches", [CPU, "DPC INTERRUPT"], GRAPHICS),
    profile("Power", "Power usage", [CPU, "POWER IDLE_STATES"], "Microsoft-Windows-Kernel-Power"),
    profile("InternetExplorer", "Internet Explorer", [CPU, ""], "Microsoft-Windows-WinINet"),
    profile("EdgeBrowser", "Edge browser", [CPU, ""], "*Microsoft.MSEdgeStable"),
    profile(
        "Minifilter",
        "Minifilter I/O activity",
        ["FLT_IO_INIT FILE_IO", "FLT_IO FLT_FASTIO FLT_IO_FAILURE"],
        "",
    ),
    profile("GPU", "GPU activity", [CPU, ""], GRAPHICS),
    profile("Handle", "Handle usage", ["OB_HANDLE", ""], ""),
    profile("XAMLActivity", "XAML activity", ["PROFILE", ""], "Microsoft-Windows-XAML"),
    profile("HTMLActivity", "HTML activity", ["PROFILE", ""], "Microsoft-Windows-WinINet"),
    profile("DesktopComposition", "Desktop composition activity", ["PROFILE", ""], GRAPHICS),
    profile("XAMLAppResponsiveness", "XAML app responsiveness", [CPU, "DISK_IO"], "Microsoft-Windows-XAML"),
    profile("HTMLResponsiveness", "HTML responsiveness", [CPU, "DISK_IO"], "Microsoft-Windows-WinINet"),
    profile(
        "ReferenceSet",
        "Reference set analysis",
        ["VIRT_ALLOC REFSET", "HARD_FAULTS MEMORY FOOTPRINT VAMAP MEMINFO MEMINFO_WS"],
        "",
    ),
    profile(
        "ResidentSet",
        "Resident set analysis",
        ["VIRT_ALLOC", "DISK_IO HARD_FAULTS MEMORY VAMAP MEMINFO"],
        "",
    ),
    profile("DotNET", ".NET activity", ["PROFILE", ""], "Microsoft-Windows-DotNETRuntime:4c14fccbd:5"),
];

pub fn find(name: &str) -> Option<&'static BuiltIn> {
    PROFILES.iter().find(|profile| profile.name.eq_ignore_ascii_case(name))
}

impl BuiltIn {
    pub fn add_to(&self, options: &mut Options, is_light: bool) {
        let [with_stacks, others] = self.flags.map(|flags| Flags::of(flags.split(' ')));
        options.flags.extend(&with_stacks);
        options.flags.extend(&others);
        if !is_light {
            options.stacks.extend(&with_stacks);
        }
        let sources = self.providers.split_whitespace().flat_map(Source::parse_etw);
        sources.for_each(|source| options.add_provider(Provider::from(source)));
    }
}
