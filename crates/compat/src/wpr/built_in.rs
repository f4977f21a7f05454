//! WPR's built-in profiles. What they hold differs between versions of Windows, so these give what each is for.

use tracewell_record::Options;
use tracewell_record::flags::Flags;
use tracewell_record::provider::{EtwSettings, Provider, Source};

type Words = &'static [&'static str];

const CPU: Words = &["PROFILE", "CSWITCH", "DISPATCHER"];
/// Their higher keywords slow the machine down.
const GRAPHICS: Words = &[
    "Microsoft-Windows-DxgKrnl:FFFF:5",
    "Microsoft-Windows-DXGI:FFFF:5",
    "Microsoft-Windows-Dwm-Core:FFFF:5",
    "Microsoft-Windows-D3D9:FFFF:5",
    // The compositor's word on each frame.
    "Microsoft-Windows-Win32k:1000:5",
];
/// For `ui_delays`, `window_focus`, `boot` and `service_starts`. Elsewhere each would only be a warning.
const DESKTOP: Words = if cfg!(windows) {
    &[
        "Microsoft-Windows-Win32k:62000:4",
        "Microsoft-Windows-Services:10000:4",
        "Microsoft-Windows-Shell-Core:4000000:4",
        "Microsoft-Windows-Winlogon",
        "Microsoft-Windows-GroupPolicy",
        "Microsoft-Windows-Kernel-PnP",
        "Microsoft-Windows-Subsys-SMSS",
    ]
} else {
    &[]
};

pub struct BuiltIn {
    pub name: &'static str,
    pub description: &'static str,
    /// These get stacks, unless the profile is light.
    main_flags: Words,
    other_flags: Words,
    providers: Words,
}

const fn profile(name: &'static str, description: &'static str, main_flags: Words) -> BuiltIn {
    BuiltIn { name, description, main_flags, other_flags: &[], providers: &[] }
}

pub const PROFILES: [BuiltIn; 25] = [
    profile("GeneralProfile", "First level triage", CPU)
        .and_flags(&["DISK_IO", "HARD_FAULTS", "DPC", "INTERRUPT", "MEMINFO", "MEMINFO_WS"])
        .and_providers(DESKTOP),
    profile("CPU", "CPU usage", CPU),
    profile("DiskIO", "Disk I/O activity", &["DISK_IO", "HARD_FAULTS"]),
    profile("FileIO", "File I/O activity", &["FILE_IO", "DISK_IO"]),
    profile("Registry", "Registry I/O activity", &["REGISTRY"]).and_flags(&["REG_HIVE"]),
    profile("Network", "Networking I/O activity", &["PROFILE"])
        .and_flags(&["NETWORKTRACE"])
        .and_providers(&["Microsoft-Windows-TCPIP", "Microsoft-Windows-Winsock-AFD"]),
    profile("Heap", "Heap usage", &["HEAP", "VIRT_ALLOC"]),
    profile("Pool", "Pool usage", &["POOL"]),
    profile("VirtualAllocation", "VirtualAlloc usage", &["VIRT_ALLOC"]).and_flags(&["MEMINFO", "MEMINFO_WS"]),
    profile("Audio", "Audio glitches", CPU)
        .and_flags(&["DPC", "INTERRUPT"])
        .and_providers(&["Microsoft-Windows-Audio"]),
    profile("Video", "Video glitches", CPU).and_flags(&["DPC", "INTERRUPT"]).and_providers(GRAPHICS),
    profile("Power", "Power usage", CPU)
        .and_flags(&["POWER", "IDLE_STATES"])
        .and_providers(&["Microsoft-Windows-Kernel-Power", "Microsoft-Windows-Kernel-Processor-Power"]),
    profile("InternetExplorer", "Internet Explorer", CPU).and_providers(&["Microsoft-Windows-WinINet"]),
    profile("EdgeBrowser", "Edge browser", CPU).and_providers(&["*Microsoft.MSEdgeStable"]),
    profile("Minifilter", "Minifilter I/O activity", &["FLT_IO_INIT", "FILE_IO"]).and_flags(&[
        "FLT_IO",
        "FLT_FASTIO",
        "FLT_IO_FAILURE",
    ]),
    profile("GPU", "GPU activity", CPU).and_providers(GRAPHICS),
    profile("Handle", "Handle usage", &["OB_HANDLE"]),
    profile("XAMLActivity", "XAML activity", &["PROFILE"]).and_providers(&["Microsoft-Windows-XAML"]),
    profile("HTMLActivity", "HTML activity", &["PROFILE"]).and_providers(&["Microsoft-Windows-WinINet"]),
    profile("DesktopComposition", "Desktop composition activity", &["PROFILE"]).and_providers(GRAPHICS),
    profile("XAMLAppResponsiveness", "XAML app responsiveness", CPU)
        .and_flags(&["DISK_IO"])
        .and_providers(&["Microsoft-Windows-XAML"]),
    profile("HTMLResponsiveness", "HTML responsiveness", CPU)
        .and_flags(&["DISK_IO"])
        .and_providers(&["Microsoft-Windows-WinINet"]),
    profile("ReferenceSet", "Reference set analysis", &["VIRT_ALLOC", "REFSET"]).and_flags(&[
        "HARD_FAULTS",
        "MEMORY",
        "FOOTPRINT",
        "VAMAP",
        "MEMINFO",
        "MEMINFO_WS",
    ]),
    profile("ResidentSet", "Resident set analysis", &["VIRT_ALLOC"]).and_flags(&[
        "DISK_IO",
        "HARD_FAULTS",
        "MEMORY",
        "VAMAP",
        "MEMINFO",
    ]),
    profile("DotNET", ".NET activity", &["PROFILE"])
        .and_providers(&["Microsoft-Windows-DotNETRuntime:4c14fccbd:5"]),
];

pub fn find(name: &str) -> Option<&'static BuiltIn> {
    PROFILES.iter().find(|profile| profile.name.eq_ignore_ascii_case(name))
}

impl BuiltIn {
    const fn and_flags(self, other_flags: Words) -> Self {
        Self { other_flags, ..self }
    }

    const fn and_providers(self, providers: Words) -> Self {
        Self { providers, ..self }
    }

    pub fn add_to(&self, options: &mut Options, is_light: bool) {
        let main_flags = Flags::of(self.main_flags.iter().copied());
        options.flags.extend(&main_flags);
        options.flags.extend(&Flags::of(self.other_flags.iter().copied()));
        if !is_light {
            options.stacks.extend(&main_flags);
        }
        self.providers().for_each(|provider| options.add_provider(provider));
    }

    /// Not every Windows has them all. Only their state describes the GPU's objects that are older than the recording.
    fn providers(&self) -> impl Iterator<Item = Provider> {
        let state = (self.providers == GRAPHICS).then_some(0xFFFF);
        let etw = EtwSettings {
            is_optional: true,
            state_at_start: state,
            state_at_end: state,
            ..EtwSettings::default()
        };
        let sources = self.providers.iter().copied().flat_map(Source::parse_etw);
        sources.map(move |source| Provider { etw: etw.clone(), ..source.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gpu_is_asked_for_its_state_and_not_for_every_keyword() {
        for name in ["GPU", "Video", "DesktopComposition"] {
            let Provider { source, etw, .. } = find(name).unwrap().providers().next().unwrap();
            assert!(matches!(source, Source::Etw { keywords: Some(0xFFFF), level: Some(5), .. }));
            assert!(etw.is_optional && etw.state_at_start.and(etw.state_at_end).is_some());
        }
    }
}
