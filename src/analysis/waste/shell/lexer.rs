//! Splits a script into simple commands, well enough to tell a command that runs from one that is only
//! mentioned. It expands nothing and accepts any input.

use std::iter::Peekable;
use std::mem::take;
use std::str::Chars;

/// A program and its arguments.
#[derive(Debug, Default, PartialEq)]
pub(super) struct SimpleCommand {
    pub words: Vec<String>,
    /// The files that its output is redirected to.
    pub writes: Vec<String>,
    /// Its here-document.
    pub input: String,
    /// Whether it reads from a pipe.
    pub is_piped: bool,
    /// Whether it runs only if the previous command succeeded.
    pub is_conditional: bool,
}

/// The role of the word being read.
#[derive(Default)]
enum WordRole {
    #[default]
    Argument,
    Output,
    Input,
    Delimiter,
}

struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    done: Vec<SimpleCommand>,
    command: SimpleCommand,
    word: Option<String>,
    next_role: WordRole,
    /// The here-documents that begin on the next line: the index of each one's command, and its delimiter.
    heredocs: Vec<(usize, String)>,
}

pub(super) fn split(script: &str) -> Vec<SimpleCommand> {
    let mut lexer = Lexer {
        rest: script.chars().peekable(),
        done: Vec::new(),
        command: SimpleCommand::default(),
        word: None,
        next_role: WordRole::Argument,
        heredocs: Vec::new(),
    };
    while let Some(character) = lexer.rest.next() {
        lexer.read(character);
    }
    lexer.end_command();
    lexer.done
}

impl Lexer<'_> {
    fn read(&mut self, character: char) {
        match character {
            ' ' | '\t' | '\r' => self.end_word(),
            '#' if self.word.is_none() => while self.rest.next_if(|&c| c != '\n').is_some() {},
            '\n' => {
                self.end_command();
                self.read_heredocs();
            }
            ';' | '(' | ')' => self.end_command(),
            '&' if self.rest.peek() == Some(&'>') => self.end_word(),
            '&' => {
                self.end_command();
                self.command.is_conditional = self.skip('&');
            }
            '|' => {
                self.end_command();
                self.command.is_piped = !self.skip('|');
            }
            '>' | '<' => self.redirect(character),
            '\'' | '"' | '`' => self.quoted(character),
            '$' if self.skip('(') => self.substitution(),
            '\\' => {
                if let Some(escaped) = self.rest.next().filter(|&c| c != '\n') {
                    self.word.get_or_insert_default().push(escaped);
                }
            }
            _ => self.word.get_or_insert_default().push(character),
        }
    }

    fn skip(&mut self, character: char) -> bool {
        self.rest.next_if_eq(&character).is_some()
    }

    fn redirect(&mut self, arrow: char) {
        self.word.take_if(|descriptor| matches!(descriptor.as_str(), "1" | "2"));
        self.end_word();
        let is_doubled = self.skip(arrow);
        self.next_role = match arrow {
            _ if self.skip('&') => WordRole::Input,
            '>' => WordRole::Output,
            _ if is_doubled && !self.skip('<') => {
                self.skip('-');
                WordRole::Delimiter
            }
            _ => WordRole::Input,
        };
    }

    fn quoted(&mut self, quote: char) {
        let word = self.word.get_or_insert_default();
        while let Some(character) = self.rest.next().filter(|&c| c != quote) {
            let escapes = character == '\\' && quote != '\'';
            word.push(self.rest.next_if(|&c| escapes && (c == quote || c == '\\')).unwrap_or(character));
        }
    }

    fn substitution(&mut self) {
        let (word, mut depth) = (self.word.get_or_insert_default(), 1);
        word.push_str("$(");
        while depth > 0
            && let Some(character) = self.rest.next()
        {
            depth += i32::from(character == '(') - i32::from(character == ')');
            word.push(character);
        }
    }

    fn read_heredocs(&mut self) {
        for (owner, delimiter) in take(&mut self.heredocs) {
            while self.rest.peek().is_some() {
                let line: String = self.rest.by_ref().take_while(|&c| c != '\n').collect();
                if line.trim() == delimiter {
                    break;
                }
                if let Some(command) = self.done.get_mut(owner) {
                    command.input.extend([&line, "\n"]);
                }
            }
        }
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        match take(&mut self.next_role) {
            WordRole::Argument => self.command.words.push(word),
            WordRole::Output if !word.starts_with("/dev/") => self.command.writes.push(word),
            WordRole::Delimiter => self.heredocs.push((self.done.len(), word)),
            WordRole::Output | WordRole::Input => {}
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        self.next_role = WordRole::Argument;
        if !self.command.words.is_empty() {
            self.done.push(take(&mut self.command));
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
}
