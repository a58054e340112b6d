//! The names under which a model is looked up. A model is never matched by its family, because a wrong price is
//! worse than none.

/// The name as it is, without a suffix such as `[1m]`, and without a route such as `anthropic/`.
pub(super) fn spellings(name: &str) -> [&str; 3] {
    let plain = name.split('[').next().unwrap_or(name).trim();
    [name, plain, plain.rsplit('/').next().unwrap_or(plain)]
}

/// Names with the provider to ask for each, the most exact first.
pub(super) fn lookups<'a>(name: &'a str, agent: &str) -> Vec<(&'a str, Option<&'a str>)> {
    let [name, plain, bare] = spellings(name);
    let route = plain.split_once('/');
    let reseller = match agent {
        "copilot" => Some("github-copilot"),
        "cursor" => Some("cursor"),
        _ => None,
    };
    let lookups = [
        Some((name, None)),
        Some((plain, None)),
        route.map(|(provider, model)| (model, Some(provider))),
        Some((bare, None)),
        route.map(|_| (plain, Some("openrouter"))),
        bare.contains("anthropic.").then_some((bare, Some("aws"))),
        reseller.map(|provider| (bare, Some(provider))),
    ];
    lookups.into_iter().flatten().collect()
}
