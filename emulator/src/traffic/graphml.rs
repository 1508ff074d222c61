//! Reads a directed GraphML graph into vertices and edges with named text attributes.

use std::collections::{BTreeMap, HashMap};

use roxmltree::{Document, Node};

/// By lower-case name. An empty value counts as absent.
pub type Attributes = BTreeMap<String, String>;

#[derive(Default)]
pub struct GraphMl {
    pub vertices: Vec<(String, Attributes)>,
    /// Source and target, as positions in `vertices`.
    pub edges: Vec<(usize, usize, Attributes)>,
}

fn children<'a>(parent: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |n| n.has_tag_name(tag))
}

fn required<'a>(element: Node<'a, 'a>, name: &str) -> Result<&'a str, String> {
    let tag = element.tag_name().name();
    let value = element.attribute(name);
    value.ok_or(format!("a <{tag}> lacks its '{name}'"))
}

fn attributes(element: Node, keys: &HashMap<&str, Node>) -> Result<Attributes, String> {
    let mut values = Vec::new();
    for key in keys.values() {
        let domain = key.attribute("for").unwrap_or("all");
        if domain == "all" || element.has_tag_name(domain) {
            values.extend(children(*key, "default").map(|default| (*key, default)));
        }
    }
    for data in children(element, "data") {
        let id = required(data, "key")?;
        values.push((*keys.get(id).ok_or(format!("no <key> '{id}'"))?, data));
    }
    let mut attributes = Attributes::new();
    for (key, value) in values {
        let name = required(key, "attr.name")?.to_ascii_lowercase();
        attributes.insert(name, value.text().unwrap_or("").to_owned());
    }
    attributes.retain(|_, value| !value.is_empty());
    Ok(attributes)
}

pub fn parse(text: &str) -> Result<GraphMl, String> {
    let document = Document::parse(text).map_err(|error| format!("not XML: {error}"))?;
    let root = document.root_element();
    let keys = children(root, "key").map(|key| Ok((required(key, "id")?, key)));
    let keys = keys.collect::<Result<_, String>>()?;
    let graph = children(root, "graph").next().ok_or("no <graph>")?;
    if graph.attribute("edgedefault") == Some("undirected") {
        return Err("the graph must have edgedefault=\"directed\"".into());
    }
    let mut result = GraphMl::default();
    let mut positions = HashMap::new();
    for node in children(graph, "node") {
        let id = required(node, "id")?;
        if positions.insert(id, positions.len()).is_some() {
            return Err(format!("two vertices are named '{id}'"));
        }
        result.vertices.push((id.into(), attributes(node, &keys)?));
    }
    for edge in children(graph, "edge") {
        let [source, target] = ["source", "target"].map(|end| {
            let id = required(edge, end)?;
            let position = positions.get(id).copied();
            position.ok_or(format!("an edge names the unknown vertex '{id}'"))
        });
        let attributes = attributes(edge, &keys)?;
        result.edges.push((source?, target?, attributes));
    }
    Ok(result)
}
