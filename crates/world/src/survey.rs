//! Finds what a project's nodes hold by Antithesis's conventions.

use std::collections::BTreeSet;

use elsewhen_inputs::Inputs;
use elsewhen_linux::{Browser, KernelError};
use elsewhen_project::{CommandKind, Harness, Loaded, Ready, TEMPLATES_FOLDER, TestCommand};

use crate::nodes::blame;
use crate::{WorldError, nodes};

const FOLDER: &str = "/opt/antithesis";
const CATALOG_FOLDER: &str = "/opt/antithesis/catalog";
const CATALOG_FOLDERS_MAX: usize = 100_000;

/// Gives the project its [`Harness`], if any node has one. Such a project says itself when it is
/// ready.
pub fn survey(loaded: &mut Loaded) -> Result<(), WorldError> {
    let (project, mut inputs) = (&mut loaded.project, Inputs::live());
    for (index, service) in project.services.iter().enumerate() {
        let spec = nodes::specify(project, index);
        let look = |browser: &mut Browser| {
            if browser.find(FOLDER)?.is_some() {
                let harness = project.harness.get_or_insert_default();
                read_templates(browser, &service.name, harness, &mut loaded.warnings)?;
                read_catalog(browser, harness)?;
            }
            Ok(())
        };
        Browser::preview(&mut inputs, &spec, look).map_err(|error| blame(&service.name, error))?;
    }
    if let Some(harness) = &mut project.harness {
        harness.assertions.sort();
        harness.assertions.dedup();
        if !loaded.sets_ready {
            project.ready = Ready::Message;
        }
    }
    Ok(())
}

fn read_templates(
    browser: &mut Browser,
    service: &str,
    harness: &mut Harness,
    warnings: &mut Vec<String>,
) -> Result<(), KernelError> {
    let Some(folder) = browser.find(TEMPLATES_FOLDER)? else { return Ok(()) };
    let counts = |name: &str| !name.starts_with("helper_") && !name.starts_with('.');
    for template in browser.list(&folder)?.into_iter().filter(|it| counts(&it.name)) {
        for file in browser.list(&template)?.into_iter().filter(|it| counts(&it.name)) {
            let problem = match CommandKind::of(&file.name) {
                Some(role) if file.is_executable() => {
                    let command = TestCommand { service: service.into(), name: file.name, role };
                    harness.templates.entry(template.name.clone()).or_default().push(command);
                    continue;
                }
                Some(_) => "it is no executable file".into(),
                None => format!(
                    "its name starts with none of {}, helper_",
                    CommandKind::PREFIXES.map(|it| it.0).join(", ")
                ),
            };
            warnings.push(format!(
                "{TEMPLATES_FOLDER}/{}/{} is ignored: {problem} (service {service})",
                template.name, file.name
            ));
        }
    }
    Ok(())
}

fn read_catalog(browser: &mut Browser, harness: &mut Harness) -> Result<(), KernelError> {
    let (mut pending, mut seen) = (Vec::from_iter(browser.find(CATALOG_FOLDER)?), BTreeSet::new());
    while let Some(found) = pending.pop() {
        if found.is_folder() && seen.insert(found.id()) {
            if seen.len() > CATALOG_FOLDERS_MAX {
                return Err(KernelError::Refused(format!(
                    "{CATALOG_FOLDER} passes the limit of {CATALOG_FOLDERS_MAX} folders"
                )));
            }
            pending.extend(browser.list(&found)?);
        } else if elsewhen_catalog::can_scan(&found.name)
            && let Some(bytes) = browser.read(&found, 0, u64::MAX)?
        {
            let assertions = elsewhen_catalog::scan(&found.name, &bytes).into_iter();
            harness.assertions.extend(assertions.map(|(message, kind)| (message, kind.into())));
        }
    }
    Ok(())
}
