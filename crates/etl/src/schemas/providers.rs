//! The built-in layouts of Windows' providers. They are text, which is first read when one of their events is met.

use tracewell_base::Guid;
use tracewell_fields::Catalog;

use super::schema::Schema;
use crate::container::record::Source;

/// These hold for every version of an event, as far as its payload goes. Some have only a name.
const BY_HAND: &[Catalog] = &[
    Catalog(include_str!("layouts/compositor.txt")),
    Catalog(include_str!("layouts/disk.txt")),
    Catalog(include_str!("layouts/dns.txt")),
    Catalog(include_str!("layouts/file.txt")),
    Catalog(include_str!("layouts/gpu.txt")),
    Catalog(include_str!("layouts/group_policy.txt")),
    Catalog(include_str!("layouts/http.txt")),
    Catalog(include_str!("layouts/memory.txt")),
    Catalog(include_str!("layouts/network.txt")),
    Catalog(include_str!("layouts/pktmon.txt")),
    Catalog(include_str!("layouts/powershell.txt")),
    Catalog(include_str!("layouts/process.txt")),
    Catalog(include_str!("layouts/rpc.txt")),
    Catalog(include_str!("layouts/tcpip.txt")),
    Catalog("provider 2e5dba47-a3d2-4d16-8ee0-6671ffdcd7b5 System.Threading.Tasks.TplEventSource"),
];

/// From the manifests of one Windows 10, so they hold only for a payload that they fit exactly.
const GENERATED: &[Catalog] = &[
    Catalog(include_str!("layouts/generated/antimalware_engine.txt")),
    Catalog(include_str!("layouts/generated/d3d9.txt")),
    Catalog(include_str!("layouts/generated/dns_client.txt")),
    Catalog(include_str!("layouts/generated/dwm_core.txt")),
    Catalog(include_str!("layouts/generated/dxgi.txt")),
    Catalog(include_str!("layouts/generated/dxgkrnl.txt")),
    Catalog(include_str!("layouts/generated/grouppolicy.txt")),
    Catalog(include_str!("layouts/generated/httpservice.txt")),
    Catalog(include_str!("layouts/generated/kernel_boot.txt")),
    Catalog(include_str!("layouts/generated/kernel_eventtracing.txt")),
    Catalog(include_str!("layouts/generated/kernel_general.txt")),
    Catalog(include_str!("layouts/generated/kernel_pnp.txt")),
    Catalog(include_str!("layouts/generated/kernel_power.txt")),
    Catalog(include_str!("layouts/generated/kernel_processor_power.txt")),
    Catalog(include_str!("layouts/generated/powershell.txt")),
    Catalog(include_str!("layouts/generated/rpc.txt")),
    Catalog(include_str!("layouts/generated/services.txt")),
    Catalog(include_str!("layouts/generated/shell_core.txt")),
    Catalog(include_str!("layouts/generated/subsys_smss.txt")),
    Catalog(include_str!("layouts/generated/tcpip.txt")),
    Catalog(include_str!("layouts/generated/win32k.txt")),
    Catalog(include_str!("layouts/generated/winhttp.txt")),
    Catalog(include_str!("layouts/generated/wininet.txt")),
    Catalog(include_str!("layouts/generated/wininit.txt")),
    Catalog(include_str!("layouts/generated/winlogon.txt")),
];

/// The provider's name and its layouts.
fn among(catalogs: &[Catalog], guid: Guid) -> Option<(&'static str, Catalog)> {
    catalogs.iter().find_map(|&catalog| {
        let (own_guid, name) = catalog.provider()?;
        (own_guid == guid).then_some((name, catalog))
    })
}

pub fn name(guid: Guid) -> Option<&'static str> {
    Some(among(BY_HAND, guid).or_else(|| among(GENERATED, guid))?.0)
}

pub fn schema(source: Source, version: u16) -> Option<Schema> {
    let Source::Event { provider, id, .. } = source else { return None };
    [(BY_HAND, false), (GENERATED, true)].into_iter().find_map(|(catalogs, must_fit)| {
        let (name, layout) = among(catalogs, provider)?.1.event(id, version)?;
        Some(Schema { name: name.into(), layout: Some(layout), must_fit, ..Schema::default() })
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::PathBuf;

    use tracewell_base::Input;

    use super::*;
    use crate::container::index::Index;
    use crate::container::merge;

    #[test]
    fn every_layout_is_well_formed() {
        for catalog in BY_HAND.iter().chain(GENERATED) {
            assert!(catalog.provider().is_some());
            assert_eq!(catalog.faults(), [""; 0]);
        }
    }

    /// Merged files describe their own events, so reading them does not try these layouts.
    #[test]
    #[ignore = "needs the corpus"]
    fn real_payloads_are_explained_to_the_last_byte() {
        let corpus = PathBuf::from(std::env::var("TRACEWELL_CORPUS").unwrap()).join("etl");
        let mut met = BTreeSet::new();
        let mut misfits = BTreeSet::new();
        for file in [
            "lilhoser-etwlib/ms-rpc-capture-arrays.etl",
            "microsoft-Tx/HTTP_Server.etl",
            "microsoft-demikernel/PktMon.etl",
            "microsoft-krabsetw/powershell.etl",
            "microsoft-perfview/net.4.5.x86.etl.zip",
        ] {
            let mut bytes = std::fs::read(corpus.join(file)).unwrap();
            if file.ends_with(".zip") {
                let mut archive =
                    zip::ZipArchive::new(std::io::Cursor::new(std::mem::take(&mut bytes))).unwrap();
                std::io::copy(&mut archive.by_name("PerfViewData.etl").unwrap(), &mut bytes).unwrap();
            }
            let inputs = [Input::from_bytes(file, bytes)];
            let tried = merge::pick(&Index::build(&inputs).unwrap(), |record| {
                let name = name(record.source.provider()?)?;
                let layout = schema(record.source, record.version)?.layout?;
                let fields = layout.decode(record.fields());
                Some((name, fields.is_exhaustive(), format!("{name} {:?} {}", record.source, record.version)))
            });
            for (name, fits, event) in tried {
                met.insert(name.trim_start_matches("Microsoft-Windows-"));
                misfits.extend((!fits).then_some(event));
            }
        }
        assert_eq!(misfits, BTreeSet::new());
        for provider in ["DNS-Client", "HttpService", "PktMon", "PowerShell", "RPC"] {
            assert!(met.contains(provider), "{provider}: {met:?}");
        }
    }
}
