//! The pages of the manual, read as Markdown.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub struct Page {
    pub path: PathBuf,
    pub text: String,
}

pub enum Part {
    /// A code block, with the place of its lines in the page.
    Block {
        language: String,
        lines: Range<usize>,
    },
    /// A comment such as `<!-- demo: a line is damaged -->`, which changes the demo for the blocks after it.
    Scene(String),
    /// Code within a sentence or a table.
    Span(String),
    Link(String),
    Heading(String),
}

impl Page {
    pub fn all() -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let (mut paths, mut folders) =
            (vec![root.join("README.md"), root.join("CONTRIBUTING.md")], vec![root.join("docs")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() {
                    folders.push(path);
                } else if path.extension().is_some_and(|extension| extension == "md") {
                    paths.push(path);
                }
            }
        }
        paths.sort();
        paths.into_iter().map(Self::read).collect()
    }

    pub fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap(), path }
    }

    pub fn name(&self) -> &str {
        self.path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().to_str().unwrap()
    }

    pub fn parts(&self) -> Vec<Part> {
        let (mut parts, mut heading) = (Vec::new(), None);
        for (event, range) in Parser::new_ext(&self.text, Options::ENABLE_TABLES).into_offset_iter() {
            if let (Some(heading), Event::Text(text) | Event::Code(text)) = (&mut heading, &event) {
                String::push_str(heading, text);
            }
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                    let block = &self.text[range.clone()];
                    let [first, last] = [block.find('\n'), block.rfind('\n')].map(|at| range.start + at.unwrap() + 1);
                    parts.push(Part::Block { language: language.to_string(), lines: first..last });
                }
                Event::Start(Tag::CodeBlock(_)) => parts.push(Part::Block { language: "sh".to_owned(), lines: range }),
                Event::Html(html) => {
                    let scene = html.trim().strip_prefix("<!-- demo: ").and_then(|rest| rest.strip_suffix(" -->"));
                    parts.extend(scene.map(|name| Part::Scene(name.to_owned())));
                }
                Event::Code(code) => parts.push(Part::Span(code.to_string())),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    parts.push(Part::Link(dest_url.to_string()));
                }
                Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
                Event::End(TagEnd::Heading(_)) => parts.extend(heading.take().map(Part::Heading)),
                _ => {}
            }
        }
        parts
    }

    /// Whether a heading has this anchor on GitHub.
    pub fn has_anchor(&self, anchor: &str) -> bool {
        let anchor_of = |heading: &str| {
            heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
        };
        self.parts().iter().any(|part| matches!(part, Part::Heading(heading) if anchor_of(heading) == anchor))
    }
}
