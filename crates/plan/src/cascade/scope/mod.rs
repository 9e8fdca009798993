//! The scope limiter: whether a finding may start a child at all.
//!
//! It fails closed. A requirement has a third answer besides yes and no, for values that lie on both sides
//! of a boundary, and negating that answer never turns it into a pass.

mod boundary;
#[cfg(test)]
mod tests;

use scanmill_api::{ScopeLimiter, ScopeRequirement, StringMap};
use scanmill_rules::fault::FieldFault;
use scanmill_rules::template::{Aliases, Rendered, Template};
use serde_json::Value;

use self::boundary::{Boundary, Side};
use super::SCOPE_PREFIX;

const FIELD: &str = "spec.cascades.scopeLimiter";

/// What keeps a Scan's scope limiter, or its ParseDefinition's aliases, from being used.
pub fn check_scope(
    limiter: &ScopeLimiter,
    annotations: &StringMap,
    aliases: &StringMap,
) -> Result<(), FieldFault> {
    Scope::new(limiter, annotations, aliases).map(drop)
}

/// A compiled scope limiter. The default admits everything.
#[derive(Default)]
pub(super) struct Scope {
    requirements: Vec<Requirement>,
    aliases: Aliases,
    valid_on_missing_render: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Group {
    All,
    Any,
    None,
}

struct Requirement {
    field: String,
    group: Group,
    boundary: Boundary,
    /// Where the values must lie for the finding to pass, with the operator's and the group's negation applied.
    wanted: Side,
    values: Vec<Template>,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Pass,
    Fail,
    /// Every address is of the family that this CIDR says nothing about.
    OtherFamily,
}

/// What the CIDRs of a finding's own address family have said of it.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Cover {
    None,
    NotExcluded,
    Allowed,
}

impl Scope {
    pub fn new(
        limiter: &ScopeLimiter,
        annotations: &StringMap,
        aliases: &StringMap,
    ) -> Result<Self, FieldFault> {
        let mut scope = Self { valid_on_missing_render: limiter.valid_on_missing_render, ..Self::default() };
        for (group, name, requirements) in [
            (Group::All, "allOf", &limiter.all_of),
            (Group::Any, "anyOf", &limiter.any_of),
            (Group::None, "noneOf", &limiter.none_of),
        ] {
            for (index, requirement) in requirements.iter().flatten().enumerate() {
                let field = format!("{FIELD}.{name}[{index}]");
                scope.requirements.push(Requirement::new(field, group, requirement, annotations)?);
            }
        }
        for (name, source) in aliases {
            let fault = |error| FieldFault::new(format!("spec.scopeLimiterAliases[{name}]"), error);
            scope.aliases.insert(name.clone(), Template::parse_list(source).map_err(fault)?);
        }
        Ok(scope)
    }

    /// Passes a finding that is in scope, or names the requirement that keeps it out.
    pub fn admit(&self, layers: &[&Value]) -> Result<(), FieldFault> {
        let mut cover = Cover::None;
        let mut answers = Vec::new();
        for requirement in &self.requirements {
            let answer = self.answer(requirement, layers, &mut cover);
            answers.push((requirement, answer.map_err(|cause| FieldFault::new(&requirement.field, cause))?));
        }
        // A CIDR of the other family stands aside, but only for one that says as much as it would have.
        let stands_aside =
            |requirement: &Requirement, answer| answer == Answer::OtherFamily && cover >= requirement.cover();
        let (any_of, each): (Vec<_>, Vec<_>) =
            answers.into_iter().partition(|(it, _)| it.group == Group::Any);
        if let Some((requirement, _)) =
            each.iter().find(|&&(of, it)| it != Answer::Pass && !stands_aside(of, it))
        {
            return Err(FieldFault::new(&requirement.field, "the finding is out of scope"));
        }
        if any_of.iter().all(|&(of, it)| stands_aside(of, it))
            || any_of.iter().any(|&(_, it)| it == Answer::Pass)
        {
            return Ok(());
        }
        Err(FieldFault::new(format!("{FIELD}.anyOf"), "the finding is out of scope"))
    }

    fn answer(
        &self,
        requirement: &Requirement,
        layers: &[&Value],
        cover: &mut Cover,
    ) -> Result<Answer, String> {
        let rendered = requirement.values.iter().map(|template| template.render_with(layers, &self.aliases));
        let rendered = rendered.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
        let (missing, values): (Vec<_>, Vec<_>) =
            rendered.iter().flat_map(Rendered::items).partition(|item| item.is_empty());
        // Under noneOf, a requirement that holds for want of a value keeps the finding out as well.
        let is_excused = self.valid_on_missing_render && requirement.group != Group::None;
        let is_complete = missing.is_empty() || is_excused;
        if values.is_empty() {
            return Ok(if is_complete { Answer::Pass } else { Answer::Fail });
        }
        let side = requirement.boundary.side_of(&values)?;
        if side == Some(requirement.wanted) && matches!(requirement.boundary, Boundary::Network(_)) {
            *cover = requirement.cover().max(*cover);
        }
        Ok(match side {
            None if is_complete => Answer::OtherFamily,
            Some(side) if is_complete && side == requirement.wanted => Answer::Pass,
            _ => Answer::Fail,
        })
    }
}

impl Requirement {
    fn cover(&self) -> Cover {
        if self.wanted == Side::Inside { Cover::Allowed } else { Cover::NotExcluded }
    }

    fn new(
        field: String,
        group: Group,
        source: &ScopeRequirement,
        annotations: &StringMap,
    ) -> Result<Self, FieldFault> {
        let ScopeRequirement { key, operator, values } = source;
        let fault = |part: &str, message: String| FieldFault::new(format!("{field}.{part}"), message);
        if !key.starts_with(SCOPE_PREFIX) {
            return Err(fault("key", format!("{key:?} does not start with {SCOPE_PREFIX}")));
        }
        if values.is_empty() {
            return Err(fault("values", "give at least one value".into()));
        }
        let annotation =
            annotations.get(key).ok_or_else(|| fault("key", format!("the Scan has no annotation {key}")))?;
        let boundary = match operator.as_str() {
            "In" | "NotIn" => Ok(Boundary::value(annotation)),
            "Contains" | "DoesNotContain" => Ok(Boundary::list(annotation)),
            "InCIDR" | "NotInCIDR" => Boundary::network(annotation),
            "SubdomainOf" | "NotSubdomainOf" => Boundary::domain(annotation),
            _ => {
                let known =
                    "In, NotIn, Contains, DoesNotContain, InCIDR, NotInCIDR, SubdomainOf or NotSubdomainOf";
                return Err(fault("operator", format!("{operator:?} is not {known}")));
            }
        };
        let boundary =
            boundary.map_err(|cause| fault("key", format!("annotation {key} is {annotation:?}: {cause}")))?;
        let parse = |(index, value): (usize, &String)| {
            Template::parse_list(value).map_err(|error| fault(&format!("values[{index}]"), error.to_string()))
        };
        let values = values.iter().enumerate().map(parse).collect::<Result<_, _>>()?;
        let wanted =
            if operator.contains("Not") == (group == Group::None) { Side::Inside } else { Side::Outside };
        Ok(Self { field, group, boundary, wanted, values })
    }
}
