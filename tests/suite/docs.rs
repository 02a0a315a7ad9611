//! Each element's reference page ends in what the plugin says of itself.
//! `RSCUDA_UPDATE_DOCS=1 cargo test docs` writes that part again.

use std::fmt::Write;

use crate::support::*;

const MARKER: &str = "<!-- The rest is written by: RSCUDA_UPDATE_DOCS=1 cargo test docs -->\n";

fn kind(spec: &glib::ParamSpec) -> String {
    if let Some(number) = spec.downcast_ref::<glib::ParamSpecDouble>() {
        return if number.maximum() > 1e30 {
            "number".into()
        } else {
            format!("{} to {}", number.minimum(), number.maximum())
        };
    }
    if let Some(whole) = spec.downcast_ref::<glib::ParamSpecUInt>() {
        return format!("{} to {}, whole", whole.minimum(), whole.maximum());
    }
    match spec.value_type().name() {
        "gint" => "whole number",
        "gboolean" => "boolean",
        "gchararray" => "text",
        "GstValueArray" => "list",
        _ if spec.is::<glib::ParamSpecEnum>() => "choice",
        other => other,
    }
    .into()
}

fn default(spec: &glib::ParamSpec) -> String {
    if ["text", "list", "GstBuffer", "GstStructure", "GstCaps"].contains(&kind(spec).as_str()) {
        return String::new();
    }
    let value = spec.default_value();
    let number = value.get::<f64>().map(|number| number.to_string());
    format!(
        "`{}`",
        number.ok().or(nick(value)).unwrap_or_else(|| value.serialize().unwrap().into())
    )
}

fn changes(flags: glib::ParamFlags) -> &'static str {
    match () {
        () if !flags.contains(glib::ParamFlags::WRITABLE) => "read-only",
        () if flags.contains(gst::PARAM_FLAG_CONTROLLABLE) => "playing, controllable",
        () if flags.contains(gst::PARAM_FLAG_MUTABLE_PLAYING) => "playing",
        () => "stopped",
    }
}

/// One line for each structure.
fn listed(caps: &gst::Caps) -> Result<String, std::fmt::Error> {
    let mut page = String::new();
    // Which other kinds of memory are there depends on what is installed.
    for (structure, _) in
        caps.iter_with_features().filter(|(_, features)| features.contains("memory:SystemMemory"))
    {
        write!(page, "- `{}`", structure.name())?;
        for (field, value) in structure.iter() {
            if let Ok(list) = value.get::<gst::List>() {
                write!(
                    page,
                    "; {field} {}",
                    list.iter()
                        .map(|item| item.get::<&str>().unwrap())
                        .collect::<Vec<_>>()
                        .join(", ")
                )?;
            } else if let Some(range) =
                value.get::<gst::IntRange<i32>>().ok().filter(|range| range.max() < i32::MAX)
            {
                write!(page, "; {field} {} to {}", range.min(), range.max())?;
            } else if let Ok(text) = value.get::<&str>() {
                write!(page, "; {text}")?;
            }
        }
        writeln!(page)?;
    }
    Ok(page)
}

/// Properties that docs/common.md describes.
const COMMON: [&str; 3] = ["backend", "active-backend", "cuda-device-id"];

fn is_common(spec: &glib::ParamSpec) -> bool {
    COMMON.contains(&spec.name()) || spec.value_type().name() == "GstRsCudaSampleFormat"
}

fn templates(name: &str) -> [gst::PadTemplate; 2] {
    let element = gst::ElementFactory::make(name).build().unwrap();
    let sink = element.pad_template("sink").or(element.pad_template("sink_%u"));
    [sink, element.pad_template("src")].map(Option::unwrap)
}

/// `cudaadd` takes all that any element does.
fn common() -> Result<String, std::fmt::Error> {
    Ok(format!(
        "\n## Caps\n\n{}{}",
        listed(templates("cudaadd")[0].caps())?,
        properties("cudaadd", true)?
    ))
}

fn reference(name: &str) -> Result<String, std::fmt::Error> {
    let [sink, source] = templates(name);
    let mut kinds: Vec<_> = sink.caps().iter().map(|kind| format!("`{}`", kind.name())).collect();
    kinds.dedup();
    let output = if sink.caps() == source.caps() {
        "the same".into()
    } else {
        format!("`{}`", source.caps())
    };
    let element = gst::ElementFactory::make(name).build().unwrap();
    let specs = element.list_properties();
    let shared =
        specs.iter().filter(|spec| is_common(spec)).map(|spec| format!("`{}`", spec.name()));
    Ok(format!(
        "\n## Caps\n\n`{}` takes {}, in [the common formats](../common.md#caps). `src` gives {output}.\n{}\n\
         It also has [the common properties](../common.md#properties): {}.\n",
        sink.name_template(),
        kinds.join(", "),
        properties(name, false)?,
        shared.collect::<Vec<_>>().join(", ")
    ))
}

fn properties(name: &str, common: bool) -> Result<String, std::fmt::Error> {
    let specs = gst::ElementFactory::make(name).build().unwrap().list_properties();
    let is_wanted = |spec: &&glib::ParamSpec| {
        spec.owner_type().name().starts_with("GstRsCuda") && is_common(spec) == common
    };
    let (specs, mut page): (Vec<_>, _) = (specs.iter().filter(is_wanted).collect(), String::new());
    page.push_str("\n## Properties\n\n| Name | Type | Default | Changes while | Meaning |\n|---|---|---|---|---|\n");
    for spec in &specs {
        let blurb = spec.blurb().unwrap().replace('<', "\\<");
        writeln!(
            page,
            "| `{}` | {} | {} | {} | {blurb} |",
            spec.name(),
            kind(spec),
            default(spec),
            changes(spec.flags())
        )?;
    }
    let choices: Vec<_> =
        specs.iter().filter_map(|spec| spec.downcast_ref::<glib::ParamSpecEnum>()).collect();
    if !choices.is_empty() {
        page.push_str("\n| Property | Choice | Meaning |\n|---|---|---|\n");
    }
    for spec in choices {
        for value in spec.enum_class().values() {
            writeln!(page, "| `{}` | `{}` | {} |", spec.name(), value.nick(), value.name())?;
        }
    }
    Ok(page)
}

#[case]
fn reference_pages_are_current() {
    init();
    let features = gst::Registry::get().features_by_plugin("rscuda");
    assert_eq!(features.len(), 7);
    // cudakernelmux has cudakernel's page.
    let names =
        features.iter().map(|feature| feature.name()).filter(|name| name != "cudakernelmux");
    let pages = names.map(|name| (format!("elements/{name}"), reference(&name)));
    for (name, generated) in pages.chain([("common".into(), common())]) {
        let path = project_file(&format!("docs/{name}.md"));
        let page = std::fs::read_to_string(&path).unwrap();
        let current =
            format!("{}{MARKER}{}", page.split_once(MARKER).unwrap().0, generated.unwrap());
        if std::env::var_os("RSCUDA_UPDATE_DOCS").is_some() {
            std::fs::write(&path, current).unwrap();
        } else {
            // Which video formats there are depends on GStreamer, and the pages have those of 1.22.
            let start = if gst::version().1 == 22 { "## Caps" } else { "## Properties\n\n| Name" };
            let tail = |text: &str| text.rsplit_once(start).map(|(_, tail)| tail.to_owned());
            assert!(
                tail(&page) == tail(&current),
                "{} is stale. Run: RSCUDA_UPDATE_DOCS=1 cargo test docs",
                path.display()
            );
        }
    }
}
