//! Divides a process's resident memory by what it is for, from its `smaps`. The kernel names few anonymous
//! mappings, so the others are told by their neighbours.

/// A thread's stack lies just above a guard of at most this size.
const LARGEST_GUARD: u64 = 64 << 10;
/// .NET reserves its whole heap at once, and far more than this.
const SMALLEST_MANAGED_RESERVATION: u64 = 16 << 30;

const COUNTERS: [&str; 5] = [
    "resident_managed_heap_bytes",
    "resident_native_heap_bytes",
    "resident_stacks_bytes",
    "resident_images_bytes",
    "resident_mapped_files_bytes",
];

#[derive(Clone, Copy)]
enum Use {
    ManagedHeap,
    NativeHeap,
    Stack,
    Image,
    MappedFile,
}

struct Region<'a> {
    start: u64,
    end: u64,
    access: &'a str,
    name: &'a str,
    resident_bytes: u64,
}

fn header(line: &str) -> Option<Region<'_>> {
    let mut words = line.splitn(6, ' ');
    let (start, end) = words.next()?.split_once('-')?;
    let access = words.next()?;
    let [start, end] = [start, end].map(|digits| u64::from_str_radix(digits, 16).ok());
    Some(Region {
        start: start?,
        end: end?,
        access,
        name: words.nth(3).unwrap_or_default().trim(),
        resident_bytes: 0,
    })
}

pub fn divide(smaps: &str) -> [(&'static str, u64); 5] {
    let mut regions: Vec<Region<'_>> = Vec::new();
    for line in smaps.lines() {
        match (line.strip_prefix("Rss:"), regions.last_mut()) {
            (Some(size), Some(region)) => {
                region.resident_bytes = size.trim_end_matches("kB").trim().parse::<u64>().unwrap_or(0) << 10
            }
            _ => regions.extend(header(line)),
        }
    }
    let code: foldhash::HashSet<&str> =
        regions.iter().filter(|region| region.access.contains('x')).map(|region| region.name).collect();
    let is_dotnet = code.iter().any(|name| name.ends_with("/libcoreclr.so"));
    let mut totals = [0; 5];
    for run in regions
        .chunk_by(|below, above| below.end == above.start && below.name.is_empty() && above.name.is_empty())
    {
        // The collector commits the start of its reservation, so its heap ends with the vast part that is left.
        let is_vast =
            |region: &Region<'_>| region.end - region.start >= SMALLEST_MANAGED_RESERVATION && is_dotnet;
        let managed = run.iter().rposition(is_vast).map_or(0, |last| last + 1);
        for (at, region) in run.iter().enumerate() {
            let is_guarded = run[..at].last().is_some_and(|below| {
                below.access.starts_with("---") && below.end - below.start <= LARGEST_GUARD
            });
            let kind = match region.name {
                "" if at < managed => Use::ManagedHeap,
                "" if is_guarded => Use::Stack,
                name if name.starts_with("[stack") => Use::Stack,
                name if name.is_empty() || name == "[heap]" || name.starts_with("[anon") => Use::NativeHeap,
                name if code.contains(name) || name.ends_with(".dll") => Use::Image,
                _ => Use::MappedFile,
            };
            totals[kind as usize] += region.resident_bytes;
        }
    }
    std::array::from_fn(|kind| (COUNTERS[kind], totals[kind]))
}
