//! Follows the graph from the key to every table, and chooses the columns of the key to slice by.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::graph::{Graph, NodeId, Origin, Reach};
use super::query::ReadQuery;
use super::text::{Placed, Template};
use super::{Hop, KeyColumn, Route, Slicing, Table, unsliceable};
use crate::base::{Dialect, Error, Result};

/// Of a wider key, only the whole and each single column are tried.
const MOST_COLUMNS_TO_COMBINE: usize = 6;

/// The way to one occurrence.
struct Step {
    occurrence: usize,
    columns: Vec<usize>,
    /// Its `route` is a place among the steps.
    via: Option<Hop>,
    /// The engine wouldn't find its slice by itself.
    needs_cutting: bool,
    /// Neither side of its hop is unique, so a row can be in many slices, each of which has many.
    is_wide: bool,
}

struct Attempt {
    slice_key: Vec<usize>,
    steps: Vec<Step>,
    /// Why the graph led no further, by the node that it would have led to.
    obstacles: Vec<(NodeId, String)>,
    reached: BTreeSet<NodeId>,
}

/// Each of the `choices` is a slice key, as places in `key`.
pub fn slicing(
    dialect: Dialect,
    mut graph: Graph,
    whole: ReadQuery,
    key: &[KeyColumn],
    choices: Vec<Vec<usize>>,
) -> Result<Slicing> {
    if graph.occurrences.is_empty() {
        return Err(unsliceable("it reads no table", "No write could violate it."));
    }
    let key_nodes: Option<Vec<_>> =
        key.iter().map(|column| Some(whole.columns.get(column.position)?.node)).collect();
    let key_nodes = key_nodes.ok_or_else(|| Error::internal("the key is not among the query's columns"))?;
    key_nodes.iter().for_each(|node| graph.read(*node));

    let from_key: Vec<_> = key_nodes.iter().map(|node| graph.spread(*node, true)).collect();
    let attempts = choices.into_iter().map(|subset| Attempt::of(&graph, &from_key, subset));
    let best = attempts.min_by_key(|attempt| {
        let wide_hops = attempt.steps.iter().filter(|step| step.is_wide).count();
        (Reverse(attempt.steps.len()), wide_hops, Reverse(attempt.slice_key.len()))
    });
    let best =
        best.ok_or_else(|| unsliceable("it has no key", "Select a column that identifies a violation."))?;
    let names: Vec<_> = key.iter().map(|column| column.name.clone()).collect();
    if best.steps.len() < graph.occurrences.len() {
        return Err(best.refusal(&graph, &names));
    }

    let (routes, placed) = merged_routes(&graph, best.steps);
    let kept: Vec<_> =
        whole.columns.iter().map(|column| column.node).filter(|node| graph.is_kept(*node)).collect();
    let key_places = key_nodes.iter().filter_map(|node| kept.iter().position(|own| own == node)).collect();
    Ok(Slicing {
        dialect,
        key: names,
        slice_key: best.slice_key,
        tables: tables_read(&placed, &routes),
        routes,
        template: Template { pieces: whole.pieces, occurrences: placed, width: kept.len(), key_places },
    })
}

pub fn subsets(count: usize) -> Vec<Vec<usize>> {
    if count > MOST_COLUMNS_TO_COMBINE {
        return (0..count).map(|place| vec![place]).chain([(0..count).collect()]).collect();
    }
    (1..1_usize << count).map(|bits| (0..count).filter(|place| bits >> place & 1 == 1).collect()).collect()
}

impl Attempt {
    fn of(graph: &Graph, from_key: &[Reach], slice_key: Vec<usize>) -> Self {
        let mut attempt =
            Self { slice_key, steps: Vec::new(), obstacles: Vec::new(), reached: BTreeSet::new() };
        let reaches: Vec<_> = attempt.slice_key.iter().map(|place| &from_key[*place]).collect();
        for (occurrence, own) in graph.occurrences.iter().enumerate() {
            let column = |reach: &&Reach| own.nodes.iter().position(|node| reach.nodes.contains_key(node));
            if let Some(columns) = reaches.iter().map(column).collect() {
                attempt.steps.push(Step {
                    occurrence,
                    columns,
                    via: None,
                    needs_cutting: true,
                    is_wide: false,
                });
            }
        }
        reaches.into_iter().for_each(|reach| attempt.note(reach));

        let mut candidates = Vec::new();
        let mut followed = 0;
        loop {
            for place in followed..attempt.steps.len() {
                candidates.extend(attempt.hops_from(graph, place));
            }
            followed = attempt.steps.len();
            candidates
                .retain(|hop: &Step| attempt.steps.iter().all(|step| step.occurrence != hop.occurrence));
            let best = (0..candidates.len())
                .min_by_key(|place| (candidates[*place].is_wide, Reverse(candidates[*place].columns.len())));
            let Some(best) = best else { return attempt };
            attempt.steps.push(candidates.remove(best));
        }
    }

    fn note(&mut self, reach: &Reach) {
        self.obstacles.extend(reach.obstacles.iter().cloned());
        self.reached.extend(reach.nodes.keys());
    }

    /// A step for each occurrence that the one of this step leads to.
    fn hops_from(&mut self, graph: &Graph, place: usize) -> Vec<Step> {
        let start = self.steps[place].occurrence;
        let theirs = &graph.occurrences[start];
        let reaches: Vec<_> = graph
            .columns_read(start)
            .into_iter()
            .map(|column| (column, graph.spread(theirs.nodes[column], false)))
            .collect();
        reaches.iter().for_each(|(_, reach)| self.note(reach));

        let mut hops = Vec::new();
        for (occurrence, own) in graph.occurrences.iter().enumerate() {
            let mut hop = Hop { route: place, columns: Vec::new() };
            let mut columns = Vec::new();
            let mut needs_cutting = false;
            for (column, node) in own.nodes.iter().enumerate() {
                if let Some((source, went_in)) =
                    reaches.iter().find_map(|(source, reach)| Some((source, reach.nodes.get(node)?)))
                {
                    hop.columns.push(*source);
                    columns.push(column);
                    needs_cutting |= went_in;
                }
            }
            if !columns.is_empty() {
                let is_wide = !own.table.is_unique_by(&columns) && !theirs.table.is_unique_by(&hop.columns);
                hops.push(Step { occurrence, columns, via: Some(hop), needs_cutting, is_wide });
            }
        }
        hops
    }

    fn refusal(&self, graph: &Graph, key: &[String]) -> Error {
        let is_unreached = |occurrence: usize| self.steps.iter().all(|step| step.occurrence != occurrence);
        let leads_on = |(node, _): &&(NodeId, String)| {
            let is_of_unreached = |node: &NodeId| match graph.nodes[*node].origin {
                Origin::Stored { occurrence } => is_unreached(occurrence),
                _ => false,
            };
            !self.reached.contains(node) && graph.spread(*node, true).nodes.keys().any(is_of_unreached)
        };
        let obstacle =
            self.obstacles.iter().find(leads_on).or(self.obstacles.first().filter(|_| self.steps.is_empty()));
        let table = (0..graph.occurrences.len()).find(|occurrence| is_unreached(*occurrence)).unwrap_or(0);
        let table = &graph.occurrences[table].table.relation.name;
        let key = key.join(", ");
        let (why, rewrite) = match obstacle {
            Some((_, why)) => (
                why.as_str(),
                "The rows of one key must decide for that key alone: select the column that groups them, and put it in `key`.",
            ),
            None if self.steps.is_empty() => (
                "that is computed",
                "Set `key` to a plain column of a table. For an expression, add a generated column. \
                 A check of a whole table has no key, so leave that to cycles.",
            ),
            None => (
                "no equality between plain columns ties them together",
                "Join it by `=` in a WHERE or an ON, outside any OR; or put its join column in `key`. \
                 For an OR, write each side as an arm of a UNION. For an expression, add a generated column.",
            ),
        };
        unsliceable(format!("a change to {table} can't be traced to the key ({key}): {why}"), rewrite)
    }
}

/// Occurrences of a table that are reached in the same way share a route.
fn merged_routes(graph: &Graph, steps: Vec<Step>) -> (Vec<Route>, Vec<Placed>) {
    let mut routes: Vec<Route> = Vec::new();
    let mut route_of_step = Vec::new();
    let mut placed = Vec::new();
    for Step { occurrence, columns, via, needs_cutting, .. } in steps {
        let own = &graph.occurrences[occurrence];
        let via = via.map(|hop| Hop { route: route_of_step[hop.route], ..hop });
        let is_same = |route: &Route| {
            route.table.relation == own.table.relation && route.columns == columns && route.via == via
        };
        let route = routes.iter().position(is_same).unwrap_or(routes.len());
        if route == routes.len() {
            routes.push(Route { table: own.table.clone(), columns, via });
        }
        route_of_step.push(route);
        let columns = BTreeSet::from_iter(
            graph.columns_read(occurrence).into_iter().chain(routes[route].columns.clone()),
        );
        placed.push((
            occurrence,
            Placed { route, needs_cutting, alias: own.alias.clone(), columns: columns.into_iter().collect() },
        ));
    }
    placed.sort_by_key(|(occurrence, _)| *occurrence);
    (routes, placed.into_iter().map(|(_, placed)| placed).collect())
}

fn tables_read(placed: &[Placed], routes: &[Route]) -> Vec<(Rc<Table>, BTreeSet<usize>)> {
    let mut tables: Vec<(Rc<Table>, BTreeSet<usize>)> = Vec::new();
    for occurrence in placed {
        let table = &routes[occurrence.route].table;
        match tables.iter_mut().find(|(known, _)| known.relation == table.relation) {
            Some((_, columns)) => columns.extend(&occurrence.columns),
            None => tables.push((table.clone(), occurrence.columns.iter().copied().collect())),
        }
    }
    tables.sort_by(|(a, _), (b, _)| a.relation.cmp(&b.relation));
    tables
}
