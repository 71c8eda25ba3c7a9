//! The files that describe a node's processors. They are the cores of one package, as `cpuid` says.

use std::rc::Rc;

use elsewhen_cpu::{CACHES, Cache, FAMILY, FEATURE_FLAGS, MODEL, MODEL_NAME, STEPPING, VENDOR};

use super::node_files::{NodeFile, Reader};
use crate::api::spec::NodeLimits;
use crate::fs::generated::ProcFile;

pub const FILES: &[(&str, NodeFile)] = &[
    ("/proc/cpuinfo", |reader| {
        let limits = reader.node.spec.limits;
        (0..limits.processors()).map(|number| describe(limits, number)).collect()
    }),
    ("/sys/devices/system/cpu/online", list_all),
    ("/sys/devices/system/cpu/possible", list_all),
    ("/sys/devices/system/cpu/present", list_all),
    ("/sys/devices/system/node/node0/cpulist", list_all),
    ("/sys/devices/system/node/node0/cpumap", |reader| {
        let limits = reader.node.spec.limits;
        map(limits, limits.processor_mask()) + "\n"
    }),
];

const TOPOLOGY: &str = "core_cpus core_cpus_list core_id core_siblings core_siblings_list die_id \
    package_cpus package_cpus_list physical_package_id thread_siblings thread_siblings_list";
const CACHE: &str = "coherency_line_size id level number_of_sets physical_line_partition \
    shared_cpu_list shared_cpu_map size type ways_of_associativity";

/// The folder and the name of each file of one processor.
pub fn paths(number: u32) -> Vec<(Rc<str>, &'static str, ProcFile)> {
    let mut paths = Vec::new();
    let mut add = |inner: &str, names: &'static str, file: &dyn Fn(&'static str) -> ProcFile| {
        let folder = Rc::<str>::from(format!("/sys/devices/system/cpu/cpu{number}{inner}"));
        paths.extend(names.split(' ').map(|name| (Rc::clone(&folder), name, file(name))));
    };
    add("", "online", &|name| ProcFile::OfProcessor(number, name));
    add("/topology", TOPOLOGY, &|name| ProcFile::OfProcessor(number, name));
    for index in 0..CACHES.len() as u32 {
        add(&format!("/cache/index{index}"), CACHE, &|name| ProcFile::OfCache(number, index, name));
    }
    paths
}

/// The paths and texts of the links between a processor and the one NUMA node.
pub fn links(number: u32) -> [(String, String); 2] {
    [
        (format!("/sys/devices/system/cpu/cpu{number}/node0"), "../../node/node0".into()),
        (format!("/sys/devices/system/node/node0/cpu{number}"), format!("../../cpu/cpu{number}")),
    ]
}

pub fn text(limits: NodeLimits, number: u32, name: &str) -> String {
    let (own, all) = (1 << number, limits.processor_mask());
    let value = match name {
        "online" => "1".into(),
        "core_id" => number.to_string(),
        "core_cpus" | "thread_siblings" => map(limits, own),
        "core_cpus_list" | "thread_siblings_list" => list(own),
        "package_cpus" | "core_siblings" => map(limits, all),
        "package_cpus_list" | "core_siblings_list" => list(all),
        _ => "0".into(),
    };
    value + "\n"
}

pub fn cache_text(limits: NodeLimits, number: u32, index: u32, name: &str) -> String {
    let cache = CACHES[index as usize];
    let sharers = if cache.is_shared { limits.processor_mask() } else { 1 << number };
    let value = match name {
        "coherency_line_size" => Cache::LINE_BYTES.to_string(),
        "id" => sharers.trailing_zeros().to_string(),
        "level" => cache.level.to_string(),
        "number_of_sets" => cache.sets().to_string(),
        "shared_cpu_list" => list(sharers),
        "shared_cpu_map" => map(limits, sharers),
        "size" => format!("{}K", cache.kibibytes),
        "type" => format!("{:?}", cache.kind),
        "ways_of_associativity" => cache.ways.to_string(),
        _ => "1".into(),
    };
    value + "\n"
}

pub fn list_all(reader: &mut Reader) -> String {
    list(reader.node.spec.limits.processor_mask()) + "\n"
}

/// A set of processors as ranges, such as `0-3,8`.
pub fn list(mask: u64) -> String {
    let numbers: Vec<_> = (0..u64::BITS).filter(|number| mask >> number & 1 != 0).collect();
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}

/// A set of processors in hexadecimal, with a comma after each 32 bits.
pub fn map(limits: NodeLimits, mask: u64) -> String {
    match limits.processors().div_ceil(4) as usize {
        digits @ ..=8 => format!("{mask:0digits$x}"),
        digits => format!("{:02$x},{:08x}", mask >> 32, mask as u32, digits - 8),
    }
}

fn describe(limits: NodeLimits, number: u32) -> String {
    let (count, megahertz) = (limits.processors(), limits.megahertz());
    let (cache_size, line) = (CACHES[CACHES.len() - 1].kibibytes, Cache::LINE_BYTES);
    format!(
        "processor\t: {number}\nvendor_id\t: {VENDOR}\ncpu family\t: {FAMILY}\nmodel\t\t: {MODEL}\n\
         model name\t: {MODEL_NAME}\nstepping\t: {STEPPING}\nmicrocode\t: 0x1\n\
         cpu MHz\t\t: {megahertz}.000\ncache size\t: {cache_size} KB\nphysical id\t: 0\n\
         siblings\t: {count}\ncore id\t\t: {number}\ncpu cores\t: {count}\napicid\t\t: {number}\n\
         initial apicid\t: {number}\nfpu\t\t: yes\nfpu_exception\t: yes\ncpuid level\t: 13\n\
         wp\t\t: yes\nflags\t\t: {FEATURE_FLAGS}\nbugs\t\t:\nbogomips\t: {}.00\n\
         clflush size\t: {line}\ncache_alignment\t: {line}\n\
         address sizes\t: 46 bits physical, 48 bits virtual\npower management:\n\n",
        2 * megahertz
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_are_written_as_linux_writes_them() {
        assert_eq!([0b1, 0b11, 0b1_0111, u64::MAX].map(list), ["0", "0-1", "0-2,4", "0-63"]);
        let of = |count| NodeLimits { processor_count: Some(count), ..NodeLimits::default() };
        assert_eq!([2, 6, 32, 40].map(|it| map(of(it), 2)), ["2", "02", "00000002", "00,00000002"]);
    }
}
