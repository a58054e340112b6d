//! Tells who wrote each line of a run.
//!
//! Nothing is escaped, so a reply can have headings and quotes that look like a prompt or like Aider's output. Aider's
//! own lines end with two spaces, unless an editor has removed them.

pub(super) const HEADER: &str = "# aider chat started at ";
pub(super) const FOLDER_COMMENT: &str = "<!-- folder: ";

/// The most lines of one output. Only its first has `>`, and only its last has the spaces.
const MAX_OUTPUT_LINES: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    Person,
    Model,
    Aider,
}

/// A prompt, a reply, or one output of Aider.
pub(super) struct Block {
    pub author: Author,
    pub text: String,
}

pub(super) fn time_in_header(line: &str) -> Option<&str> {
    let time = line.strip_prefix(HEADER)?.trim_end();
    (time.len() == 19 && time.bytes().all(|byte| byte.is_ascii_digit() || b" :-".contains(&byte))).then_some(time)
}

/// `lines` are those after the header.
pub(super) fn split(lines: &[&str]) -> Vec<Block> {
    let has_spaces = lines.iter().any(|line| line.starts_with("> Aider v") && line.ends_with("  "))
        || lines.iter().filter(|line| line.starts_with("> ")).take(2).any(|line| line.ends_with("  "));
    let (mut blocks, mut index, mut is_fenced) = (Vec::<Block>::new(), 0, false);
    while let Some(&line) = lines.get(index) {
        let last_author = blocks.last().map(|block| block.author);
        let follows_blank = index.checked_sub(1).is_none_or(|before| lines[before].trim().is_empty());
        // The end of a document is trimmed.
        let is_marked =
            |index: usize| lines[index].ends_with("  ") || index + 1 == lines.len() || !has_spaces && !is_fenced;
        let typed = after_mark(line, "####").filter(|_| is_marked(index));
        let output = after_mark(line, ">").and_then(|_| {
            let is_own = |index: &usize| is_marked(*index) || is_report(line);
            Some(index).filter(is_own).or_else(|| {
                let follows_aider = last_author != Some(Author::Model) && (!follows_blank || last_author.is_none());
                (follows_aider || line.starts_with("> Tokens: ")).then(|| end_of_output(lines, index))?
            })
        });
        let (author, last) = match (typed, output) {
            (Some(_), _) => (Author::Person, index),
            (_, Some(last)) => (Author::Aider, last),
            // Without the spaces, only a blank line tells the rest of an output from a reply.
            _ if !line.trim().is_empty()
                && (last_author.is_none() || last_author == Some(Author::Aider) && !follows_blank) =>
            {
                (Author::Aider, index)
            }
            _ => (Author::Model, index),
        };
        let text = match author {
            Author::Person => typed.unwrap_or_default().trim_end().to_owned(),
            Author::Model => line.to_owned(),
            Author::Aider => {
                let text = lines[index..=last].join("\n");
                after_mark(&text, ">").unwrap_or(&text).trim_end().to_owned()
            }
        };
        is_fenced = author == Author::Model && is_fenced != line.starts_with("```");
        let continues = author == Author::Model || author == Author::Person && !follows_blank;
        match blocks.last_mut().filter(|block| block.author == author && continues) {
            Some(block) => block.text.extend(["\n", &text]),
            None if author == Author::Model && text.trim().is_empty() => {}
            None => blocks.push(Block { author, text }),
        }
        index = last + 1;
    }
    blocks
}

fn after_mark<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    let rest = line.strip_prefix(mark)?;
    rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))
}

/// Whether this is a whole report of tokens, which ends a reply even if that left a code block open.
fn is_report(line: &str) -> bool {
    line.starts_with("> Tokens: ") && line.contains(" received.") && !line.ends_with(" received.")
}

fn end_of_output(lines: &[&str], first: usize) -> Option<usize> {
    let rest = lines.iter().enumerate().skip(first + 1).take(MAX_OUTPUT_LINES);
    let mut rest = rest.take_while(|(_, line)| !line.starts_with("#### ") && !line.starts_with("> "));
    rest.find(|(index, line)| line.ends_with("  ") || index + 1 == lines.len()).map(|(index, _)| index).or(Some(first))
}
