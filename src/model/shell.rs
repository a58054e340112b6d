//! Splits a script into simple commands, well enough to tell a command that runs from one that is only
//! mentioned. It accepts any input, and expands nothing but `$(cat <<EOF … )`.

use std::mem::take;

/// The fields in which a shell tool's input names the folder to run in.
pub(crate) const FOLDER_FIELDS: [&str; 6] = ["workdir", "working_directory", "cwd", "Cwd", "dir_path", "directory"];

/// A program and its arguments.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct SimpleCommand {
    pub words: Vec<String>,
    /// The files that its output is redirected to.
    pub writes: Vec<String>,
    /// Whether it does so with `>>`.
    pub appends: bool,
    /// Its here-document.
    pub input: String,
    /// Whether it reads from a pipe.
    pub is_piped: bool,
    /// Whether it runs only if the previous command succeeded.
    pub is_conditional: bool,
    /// Whether it runs only if the previous command failed.
    pub is_fallback: bool,
    /// How many pairs of parentheses it is in.
    pub depth: usize,
    /// How many of those the previous command is in too.
    pub shared_depth: usize,
    /// The shell replaces something in its words or file names, such as a variable or a pattern.
    pub expands_words: bool,
    pub expands_input: bool,
}

/// The role of the word being read.
#[derive(Default)]
enum WordRole {
    #[default]
    Argument,
    Output,
    /// The target of any other redirection.
    Ignored,
    Delimiter,
    /// A delimiter after `<<-`.
    IndentedDelimiter,
}

/// A here-document that begins on the next line.
struct Heredoc {
    /// The index of its command.
    owner: usize,
    delimiter: String,
    is_quoted: bool,
    is_indented: bool,
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    done: Vec<SimpleCommand>,
    command: SimpleCommand,
    word: Option<String>,
    is_word_quoted: bool,
    next_role: WordRole,
    depth: usize,
    shared_depth: usize,
    heredocs: Vec<Heredoc>,
}

pub(crate) fn split(script: &str) -> Vec<SimpleCommand> {
    let mut lexer = Lexer { rest: script, ..Lexer::default() };
    while let Some(character) = lexer.next() {
        lexer.read(character);
    }
    lexer.end_command();
    lexer.done
}

/// The subcommand and its arguments, without git's own options.
pub(crate) fn git_arguments(mut arguments: &[String]) -> &[String] {
    while let [option, rest @ ..] = arguments {
        arguments = match option.as_str() {
            "-C" | "-c" => rest.get(1..).unwrap_or_default(),
            _ if option.starts_with('-') => rest,
            _ => break,
        };
    }
    arguments
}

impl<'a> Lexer<'a> {
    fn read(&mut self, character: char) {
        match character {
            ' ' | '\t' | '\r' => self.end_word(),
            '#' if self.word.is_none() => while self.next_if(|c| c != '\n').is_some() {},
            '\n' => {
                self.end_command();
                self.read_heredocs();
            }
            ';' | '(' | ')' => {
                self.end_command();
                self.depth = (self.depth + usize::from(character == '(')).saturating_sub(usize::from(character == ')'));
                self.shared_depth = self.shared_depth.min(self.depth);
            }
            '&' if self.rest.starts_with('>') => self.end_word(),
            '&' => {
                self.end_command();
                self.command.is_conditional = self.skip('&');
            }
            '|' => {
                self.end_command();
                self.command.is_fallback = self.skip('|');
                self.command.is_piped = !self.command.is_fallback;
            }
            '>' | '<' => self.redirect(character),
            '\'' | '"' | '`' => self.quoted(character),
            '$' if self.printed_heredoc() => {}
            '$' if self.skip('(') => self.substitution(),
            '\\' => {
                if let Some(escaped) = self.next().filter(|&c| c != '\n') {
                    self.is_word_quoted = true;
                    self.push(escaped);
                }
            }
            _ => {
                self.command.expands_words |= matches!(character, '$' | '*' | '?' | '[' | '{' | '~');
                self.push(character);
            }
        }
    }

    fn next_if(&mut self, accepts: impl FnOnce(char) -> bool) -> Option<char> {
        let character = self.rest.chars().next().filter(|&c| accepts(c))?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn next(&mut self) -> Option<char> {
        self.next_if(|_| true)
    }

    fn skip(&mut self, character: char) -> bool {
        self.next_if(|c| c == character).is_some()
    }

    fn next_line(&mut self) -> &'a str {
        let line;
        (line, self.rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        line
    }

    fn push(&mut self, character: char) {
        self.word.get_or_insert_default().push(character);
    }

    fn redirect(&mut self, arrow: char) {
        let descriptor = self.word.take_if(|descriptor| matches!(descriptor.as_str(), "1" | "2"));
        self.end_word();
        let is_doubled = self.skip(arrow);
        self.next_role = match arrow {
            _ if self.skip('&') || descriptor.as_deref() == Some("2") => WordRole::Ignored,
            '>' => {
                self.command.appends = is_doubled;
                WordRole::Output
            }
            _ if !is_doubled || self.skip('<') => WordRole::Ignored,
            _ if self.skip('-') => WordRole::IndentedDelimiter,
            _ => WordRole::Delimiter,
        };
    }

    fn quoted(&mut self, quote: char) {
        self.word.get_or_insert_default();
        self.is_word_quoted = true;
        self.command.expands_words |= quote == '`';
        while let Some(character) = self.next().filter(|&c| c != quote) {
            match character {
                _ if quote == '\'' => self.push(character),
                '\\' => {
                    let escaped = self.next_if(|c| c == quote || matches!(c, '\\' | '$' | '`'));
                    self.push(escaped.unwrap_or(character));
                }
                '$' if self.printed_heredoc() => {}
                _ => {
                    self.command.expands_words |= matches!(character, '$' | '`');
                    self.push(character);
                }
            }
        }
    }

    /// Reads `(cat <<EOF … )` after a `$`, which is how agents pass a long message.
    fn printed_heredoc(&mut self) -> bool {
        let after_cat = self.rest.strip_prefix("(cat").map(|rest| rest.trim_start_matches(' '));
        let Some(rest) = after_cat.and_then(|rest| rest.strip_prefix("<<")) else { return false };
        self.rest = rest;
        let is_indented = self.skip('-');
        let opening = self.next_line().trim();
        let delimiter = opening.trim_matches(['\'', '"', '\\']).to_owned();
        let (text, expands) =
            self.heredoc(&Heredoc { owner: 0, is_quoted: delimiter != opening, delimiter, is_indented });
        self.command.expands_words |= expands;
        self.word.get_or_insert_default().push_str(text.trim_end_matches('\n'));
        self.rest = self.rest.trim_start();
        self.skip(')');
        true
    }

    fn substitution(&mut self) {
        self.command.expands_words = true;
        self.word.get_or_insert_default().push_str("$(");
        let mut depth = 1;
        while depth > 0
            && let Some(character) = self.next()
        {
            depth += i32::from(character == '(') - i32::from(character == ')');
            self.push(character);
        }
    }

    fn read_heredocs(&mut self) {
        for heredoc in take(&mut self.heredocs) {
            let (text, expands) = self.heredoc(&heredoc);
            if let Some(command) = self.done.get_mut(heredoc.owner) {
                command.input += &text;
                command.expands_input |= expands;
            }
        }
    }

    /// The text of a here-document, and whether the shell replaces anything in it.
    fn heredoc(&mut self, heredoc: &Heredoc) -> (String, bool) {
        let mut text = String::new();
        while !self.rest.is_empty() {
            let line = self.next_line();
            let line = if heredoc.is_indented { line.trim_start_matches('\t') } else { line };
            if line.trim_end() == heredoc.delimiter {
                break;
            }
            text.extend([line, "\n"]);
        }
        let expands =
            !heredoc.is_quoted && (text.contains(['$', '`']) || text.contains("\\\\") || text.contains("\\\n"));
        (text, expands)
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        let is_quoted = take(&mut self.is_word_quoted);
        match take(&mut self.next_role) {
            WordRole::Argument => self.command.words.push(word),
            WordRole::Output if !word.starts_with("/dev/") => self.command.writes.push(word),
            role @ (WordRole::Delimiter | WordRole::IndentedDelimiter) => {
                let is_indented = matches!(role, WordRole::IndentedDelimiter);
                self.heredocs.push(Heredoc { owner: self.done.len(), delimiter: word, is_quoted, is_indented });
            }
            WordRole::Output | WordRole::Ignored => {}
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.next_role = WordRole::Argument;
        if !self.command.words.is_empty() {
            let shared_depth = std::mem::replace(&mut self.shared_depth, self.depth);
            self.done.push(SimpleCommand { depth: self.depth, shared_depth, ..take(&mut self.command) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(script: &str) -> Vec<String> {
        split(script).iter().map(|command| command.words.join("·")).collect()
    }

    #[test]
    fn operators_split_only_outside_quotes_and_heredocs() {
        assert_eq!(words("a 'b; c' && d \"e\\\" | f\" 2>&1|g"), ["a·b; c", "d·e\" | f", "g"]);
        assert_eq!(words("x=$(a | b) c \\\n d # e; f\n(g)"), ["x=$(a | b)·c·d", "g"]);
        let commands = split("cat <<-'END' > notes 2>/dev/null\nmake test\nEND\nls");
        assert_eq!(commands.len(), 2);
        assert_eq!(commands[0].input, "make test\n");
        assert_eq!(commands[0].writes, ["notes"]);
    }

    #[test]
    fn a_message_that_is_printed_from_a_heredoc_is_one_word() {
        let script = "git commit -m \"$(cat <<'EOF'\nSay \"no\"; don't (yet\n\nrm x\nEOF\n)\" && ls";
        assert_eq!(words(script), ["git·commit·-m·Say \"no\"; don't (yet\n\nrm x", "ls"]);
    }
}
