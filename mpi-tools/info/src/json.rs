//! The report for programs. Every key is always there, and is `null` where it does not apply.

use mpi_chapters::binding::{NicSurvey, SETTINGS, Setting, Survey, gpu};
use serde_json::{Value, json};

pub fn report(host: &str, survey: &Survey, warnings: &[String]) -> Value {
    let library = |(name, found): &(&str, Result<String, String>)| json!({"name": name, "found": found.is_ok(), "detail": found.as_ref().unwrap_or_else(|why| why)});
    let nic =
        |it: &NicSurvey| json!({"provider": it.provider, "domain": it.domain, "fabric": it.fabric, "pci": it.pci});
    let choice = |choice: &Result<(String, String), String>| match choice {
        Ok((transport, reason)) => json!({"transport": transport, "reason": reason}),
        Err(reason) => json!({"transport": null, "reason": reason}),
    };
    let setting = |it: &Setting| {
        let default = Some(it.default).filter(|default| !default.is_empty());
        json!({"name": it.name, "value": it.value(), "default": default, "meaning": it.meaning})
    };
    let gpus: Vec<_> = gpu::kinds().collect();
    json!({
        "version": crate::VERSION,
        "host": host,
        "gpu_buffers": !gpus.is_empty(),
        "gpu_kinds": gpus,
        "libraries": Value::from_iter(survey.libraries.iter().map(library)),
        "nics": Value::from_iter(survey.nics.iter().map(nic)),
        "one_host": choice(&survey.one_host),
        "several_hosts": choice(&survey.several_hosts),
        "export": crate::export_line(),
        "settings": Value::from_iter(SETTINGS.iter().map(setting)),
        "warnings": warnings,
    })
}
