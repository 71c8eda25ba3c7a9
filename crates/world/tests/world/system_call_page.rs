//! docs/system-calls.md ends with the dispatch table.

use elsewhen_world::{Support, system_calls};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/system-calls.md");
const MARK: &str = "<!-- scripts/record writes the rest. -->\n";

fn generated() -> String {
    let mut full = Vec::new();
    let mut partial = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (name, support) in system_calls() {
        match support {
            Support::Full => full.push(format!("`{name}`")),
            Support::Partial { gap } => partial.entry(gap).or_default().push(format!("`{name}`")),
        }
    }
    full.sort();
    let full: Vec<_> = full.chunks(6).map(|names| names.join(", ")).collect();
    let row = |(gap, names): (_, Vec<String>)| format!("| {} | {gap} |\n", names.join(", "));
    let mut rows: Vec<_> = partial.into_iter().map(row).collect();
    rows.sort();
    format!(
        "\n## With limits\n\n| Call | Limit |\n|---|---|\n{}\n## In full\n\n{}\n",
        rows.concat(),
        full.join(",\n")
    )
}

#[test]
fn the_page_lists_what_the_kernel_answers() {
    let page = std::fs::read_to_string(PAGE).unwrap();
    let (written, table) = page.split_once(MARK).unwrap();
    if std::env::var_os("UPDATE_RECORDS").is_some() {
        return std::fs::write(PAGE, [written, MARK, &generated()].concat()).unwrap();
    }
    assert_eq!(table, generated(), "{MARK}");
}
