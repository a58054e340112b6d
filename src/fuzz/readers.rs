//! Every agent's readers, and the containers that are not databases. The first byte picks one of the fixtures' files.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::{fixtures, seed};
use crate::agents::lines::{Parse, is_complete};
use crate::agents::{ALL, Agent, Reader, Section};
use crate::model::{Call, Container, Json, Record, title};
use crate::store::Rows;

struct Input {
    agent: &'static dyn Agent,
    file: PathBuf,
    text: String,
    container: Option<(&'static dyn Container, PathBuf)>,
}

static INPUTS: LazyLock<Vec<Input>> = LazyLock::new(|| {
    let of_agent = |&agent: &&'static dyn Agent| {
        let read = fixtures::of_readers(agent).into_iter().map(move |(file, text)| Input {
            agent,
            file,
            text,
            container: None,
        });
        let exported =
            fixtures::of(agent).into_iter().filter(|fixture| !fixture.is_script()).filter_map(move |fixture| {
                Some(Input {
                    container: Some(fixture.container(agent)?),
                    agent,
                    file: fixture.file,
                    text: fixture.text,
                })
            });
        read.chain(exported)
    };
    ALL.iter().flat_map(of_agent).collect()
});

pub(super) fn seeds() -> Vec<Vec<u8>> {
    INPUTS.iter().enumerate().map(|(index, input)| seed(index, &input.text)).collect()
}

/// The calls in the fixtures.
pub(super) fn calls() -> Vec<Call> {
    let inputs = INPUTS.iter().filter(|input| input.container.is_none());
    let sections = inputs.flat_map(|input| read(input.agent, &input.file, input.text.as_bytes()));
    let records = sections.flat_map(|section| section.entries);
    records.filter_map(|entry| if let Record::Call(call) = entry.record { Some(call) } else { None }).collect()
}

pub(super) fn run(input: &[u8]) {
    let Some((&choice, bytes)) = input.split_first() else { return };
    let Input { agent, file, container, .. } = &INPUTS[usize::from(choice) % INPUTS.len()];
    let Some((container, own)) = container else { return check(*agent, file, bytes) };
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
    fs::write(root.path().join(file), bytes).unwrap();
    let Ok(snapshot) = container.open(&root.path().join(own)) else { return };
    for part in snapshot.parts().into_iter().flatten().flatten() {
        let Ok(export) = snapshot.export(&part) else { continue };
        check(*agent, &own.with_file_name(&part.file_name), &export);
        for unpacked in agent.unpack().iter().flat_map(|unpack| unpack(&export).expect("an export can be unpacked")) {
            assert!(
                unpacked.is_redacted || unpacked.content == String::from_utf8_lossy(bytes).as_bytes(),
                "a file came back changed"
            );
        }
    }
}

fn check(agent: &dyn Agent, file: &Path, bytes: &[u8]) {
    let repeats = agent.source(file).expect("an export is a source").repeats;
    for Section { session, entries } in read(agent, file, bytes) {
        for entry in &entries {
            match &entry.record {
                Record::Call(call) => drop(serde_json::from_str::<Json>(call.input.text()).expect("an input is JSON")),
                Record::Message(message) => {
                    drop(title::of_prompts::<()>([Ok((message.role, message.text.clone()))].into_iter(), Some("fix")))
                }
                _ => {}
            }
        }
        Rows::new(session, entries, repeats);
    }
}

/// A log is read twice: by one reader, and by one that is saved and loaded after each line, as in a sync of each.
fn read(agent: &dyn Agent, file: &Path, bytes: &[u8]) -> Vec<Section> {
    let [mut kept, mut reloaded] = [(); 2].map(|()| agent.reader(file, None).unwrap());
    if agent.source(file).is_some_and(|source| source.shape.is_whole()) {
        return parse(&mut *kept, |parse| drop(parse.document(bytes)));
    }
    let (mut sections, mut offset) = (Vec::new(), 0);
    for line in bytes.split(|&byte| byte == b'\n') {
        let [one, other] =
            [&mut kept, &mut reloaded].map(|reader| parse(&mut **reader, |parse| parse.line(line, offset, 1)));
        assert_eq!(one, other, "the saved state lost something");
        reloaded = agent.reader(file, Some(&reloaded.save().unwrap())).unwrap();
        sections.extend(one);
        offset += line.len() as u64 + 1;
    }
    is_complete(bytes);
    sections
}

fn parse(reader: &mut dyn Reader, read: impl FnOnce(&mut Parse)) -> Vec<Section> {
    let mut parse = Parse::new(reader);
    read(&mut parse);
    let (sections, problems) = parse.finish();
    assert!(problems.located.iter().all(|problem| !problem.detail.contains("the reader panicked")));
    sections
}
