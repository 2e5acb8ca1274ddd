// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Draws what html.cpp has put in the page. Text from the fabric only ever goes into text nodes.
'use strict';

const sweep = JSON.parse(document.getElementById('sweep').textContent);
const FIRST_SHOWN = 10;  // of each kind of problem
const MOST_FOUND = 50;
const MOST_LINES = 700;  // past this many, healthy links are drawn between groups
const MOST_NAMED = 100;  // switches in all

const byId = id => document.getElementById(id);
const count = (n, one, many) => `${n.toLocaleString('en')} ${n === 1 ? one : many}`;
const byName = new Intl.Collator('en', {numeric: true}).compare;

function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    for (const child of children.flat())
        if (child)
            element.append(child);
    return element;
}

// ---- The model ----

const nodes = [];
const nodeByKey = new Map();
const keyOf = (subnet, guid) => `${subnet}/${guid}`;

sweep.subnets.forEach((subnet, index) => {
    subnet.nodes = subnet.nodes.map(([guid, name, description, type, layer, group, ports]) => ({
        subnet, key: keyOf(index, guid), guid, name, description: description ?? name, type, layer,
        group, notes: [],
        ports: ports.map(([number, lid, guid, state, rate, best, peer, peerPort, counters]) =>
            ({number, lid, guid, state, rate, best, peer, peerPort, counters})),
    }));
    for (const node of subnet.nodes) {
        nodes.push(node);
        nodeByKey.set(node.key, node);
        for (const port of node.ports)
            port.peer = subnet.nodes[port.peer];
    }
});

const notes = [...sweep.problems, ...sweep.remarks].flatMap(kind => kind.notes.map(note => {
    note.bad = sweep.problems.includes(kind);
    note.ends = note.ends.map(([guid, port]) => ({node: nodeByKey.get(keyOf(note.subnet, guid)), port}))
        .filter(end => end.node);
    for (const {node, port} of note.ends)
        node.notes.push({note, port});
    return note;
}));

function linkTo(node, port, text) {
    return make('a', {href: `#${node.key}${port ? '/' + port : ''}`}, text ?? (node.name || node.guid));
}

// ---- Problems and remarks ----

function noteItem(note) {
    const [end] = note.ends;
    return make('li', {}, end ? linkTo(end.node, end.port, note.text) : note.text,
                note.next && make('div', {className: 'quiet'}, note.next));
}

function listNotes(section, kinds, bad) {
    for (const {title, next, notes} of kinds) {
        const list = make('ul', {}, notes.slice(0, FIRST_SHOWN).map(noteItem));
        const more = make('button', {}, `Show all ${notes.length.toLocaleString('en')}`);
        more.onclick = () => {
            more.parentNode.remove();
            notes.slice(FIRST_SHOWN).forEach(note => list.append(noteItem(note)));
        };
        if (notes.length > FIRST_SHOWN)
            list.append(make('li', {}, more));
        section.append(make('details', {open: bad},
            make('summary', {className: bad ? 'bad' : ''}, `${title} (${notes.length})`), list,
            notes.some(note => !note.next) && make('p', {className: 'next quiet'}, next)));
    }
}

function showVerdict() {
    const problems = notes.filter(note => note.bad).length;
    const verdict = problems ? `${count(problems, 'problem', 'problems')} found` : 'No problems found';
    document.title = `${verdict}: udlink sweep`;
    Object.assign(byId('verdict'), {textContent: verdict, className: problems ? 'bad' : ''});
    byId('summary').append(...sweep.summary.map(line => make('p', {className: 'quiet'}, line)));
    listNotes(byId('problems'), sweep.problems, true);
    if (sweep.remarks.length)
        byId('remarks').append(make('h2', {}, 'Remarks'));
    listNotes(byId('remarks'), sweep.remarks, false);
}

// ---- The picture ----

// A host has a cell under each switch that it is cabled to.
function addTile(node, tile, port) {
    const own = node.notes.filter(each => !port || !each.port || each.port === port);
    if (own.length)
        tile.classList.add(own.some(each => each.note.bad) ? 'bad' : 'odd');
    tile.node = node;
    tile.port = port;
    (node.tiles ??= []).push(tile);
    return tile;
}

// What tells the switches of a tier apart, without what all of their names share.
function shortNames(switches) {
    const names = switches.map(node => node.name.replace(/^MF0;([^:]*):[^/]*\/U1$/, '$1'));
    const unique = name => name && names.indexOf(name) === names.lastIndexOf(name);
    let shared = names.reduce((start, name) => {
        while (!name.startsWith(start))
            start = start.slice(0, -1);
        return start;
    });
    shared = names.some(name => name.length > 20) && names.length > 1 ? shared.replace(/[^-_:;/ ]*$/, '') : '';
    return names.map((name, i) => unique(name) ? name.slice(shared.length) : switches[i].guid.slice(-8));
}

function drawUnit(node, label) {
    const tile = addTile(node, make('a', {className: 'switch', href: '#' + node.key}, label));
    tile.ariaLabel = node.name;
    const hosts = node.ports.filter(port => ['host', 'router'].includes(port.peer?.type))
        .map(port => addTile(port.peer, document.createElement('i'), port.peerPort));
    return make('div', {className: 'unit'}, tile, hosts.length && make('div', {className: 'hosts'}, hosts));
}

function drawTier(switches, title, total) {
    const labels = total <= MOST_NAMED ? shortNames(switches) : [];
    const groups = new Map();
    switches.forEach((node, i) => {
        if (!groups.has(node.group))
            groups.set(node.group, make('div', {className: 'group'}));
        node.box = groups.get(node.group);
        node.box.append(drawUnit(node, labels[i]));
    });
    const longest = Math.max(...labels.map(label => label.length));
    const [unit, cell] = labels.length ? [Math.min(Math.max(longest * 6.8 + 12, 56), 150), 8] :
                         total <= 400 ? [switches[0].layer > 1 ? 18 : 36, 5] :
                                        [switches[0].layer > 1 ? 10 : 20, 3];
    const tier = make('div', {className: labels.length ? 'tier' : 'tier large'},
        make('h3', {}, `${title}: ${count(switches.length, 'switch', 'switches')}`),
        make('div', {className: 'groups'}, [...groups.values()]));
    // A few groups stand side by side, so that the lines between tiers can be told apart.
    const across = Math.min(groups.size, labels.length ? 6 : 8);
    tier.style.cssText = `--unit: ${unit}px; --cell: ${cell}px; --across: ${across}`;
    return tier;
}

function svg(tag, attributes) {
    const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
    for (const name in attributes)
        element.setAttribute(name, attributes[name]);
    return element;
}

// From the bottom of the upper to the top of the lower, or in an arc between two of one row.
function lineBetween(subnet, a, b, attributes) {
    const origin = subnet.picture.getBoundingClientRect();
    const [upper, lower] = [a, b].map(each => each.getBoundingClientRect()).sort((p, q) => p.top - q.top);
    const [x1, x2] = [upper, lower].map(box => box.left + box.width / 2 - origin.left);
    const y2 = lower.top - origin.top;
    const d = upper.top === lower.top ?
        `M${x1},${y2}Q${(x1 + x2) / 2},${y2 - 16 - Math.abs(x1 - x2) / 16} ${x2},${y2}` :
        `M${x1},${upper.bottom - origin.top}L${x2},${y2}`;
    return svg('path', {d, ...attributes});
}

function trunksOf(switches, keyOfNode, elementOf) {
    const trunks = new Map();
    for (const node of switches)
        for (const {peer} of node.ports) {
            if (peer?.type !== 'switch' || keyOfNode(node) >= keyOfNode(peer))
                continue;
            const key = `${keyOfNode(node)} ${keyOfNode(peer)}`;
            if (!trunks.has(key))
                trunks.set(key, {ends: [elementOf(node), elementOf(peer)], links: 0});
            trunks.get(key).links++;
        }
    return [...trunks.values()];
}

const tileOf = ({node, port}) => node.tiles?.find(tile => tile.port === port) ?? node.tiles?.[0];

// All are measured before any is added, so that the page is laid out once.
function drawLines(subnet) {
    const most = Math.max(...subnet.trunks.map(trunk => trunk.links));
    const opacity = Math.min(0.8, Math.max(0.12, 5 / Math.sqrt(subnet.trunks.length)));
    const healthy = subnet.trunks.map(({ends, links}) => lineBetween(subnet, ...ends,
        {opacity, 'stroke-width': subnet.bundled && subnet.trunks.length < 50 ? 1 + 7 * links / most : 1}));
    const bad = notes.filter(note => note.bad && sweep.subnets[note.subnet] === subnet)
        .map(note => ({note, tiles: note.ends.map(tileOf)}))
        .filter(({tiles}) => tiles[0] && tiles[1] && tiles[0] !== tiles[1]).slice(0, MOST_LINES)
        .map(({note, tiles}) => lineBetween(subnet, ...tiles, {class: note.gone ? 'bad gone' : 'bad'}));
    subnet.healthy.replaceChildren(...healthy);
    subnet.bad.replaceChildren(...bad);
}

function legend(subnet) {
    const key = (className, text) => make('span', {}, make('i', {className}), text);
    return make('p', {className: 'legend quiet'}, key('', 'host'), key('bad', 'problem'),
        key('odd', 'remark'), key('hit', 'found'),
        subnet.bundled ? 'Grey lines join groups; click a switch for its own links.' : '');
}

function drawSubnet(subnet) {
    const switches = subnet.nodes.filter(node => node.type === 'switch')
        .sort((a, b) => byName(a.name, b.name));
    const top = switches.reduce((highest, node) => Math.max(highest, node.layer), 0);
    subnet.healthy = svg('svg', {});
    subnet.bad = svg('svg', {class: 'marks'});
    subnet.chosen = svg('svg', {class: 'marks'});
    subnet.picture = make('div', {className: 'picture'}, subnet.healthy, subnet.chosen, subnet.bad);
    for (let layer = top; layer; layer--)
        subnet.picture.append(drawTier(switches.filter(node => node.layer === layer),
                                       layer > 1 ? `Tier ${layer}` : 'Leaves', switches.length));

    const apart = subnet.nodes.filter(node => !node.tiles && node.type !== 'aggregation node');
    if (apart.length) {
        const tier = make('div', {className: 'tier'}, make('h3', {}, 'On no switch'),
            make('div', {className: 'groups'}, apart.map(node => make('div', {className: 'unit'},
                addTile(node, make('a', {className: 'switch', href: '#' + node.key}, node.name))))));
        tier.style.cssText = '--unit: 150px';
        subnet.picture.append(tier);
    }

    subnet.trunks = trunksOf(switches, node => node.guid, node => node.tiles[0]);
    subnet.bundled = subnet.trunks.length > MOST_LINES;
    if (subnet.bundled)
        subnet.trunks = trunksOf(switches, node => node.group, node => node.box).slice(0, 4 * MOST_LINES);
    subnet.picture.onmouseover = ({target}) => target.node && (target.title = target.node.name);
    subnet.picture.onclick = ({target}) => {
        if (target.node && target.port)
            location.hash = `${target.node.key}/${target.port}`;
    };
    byId('pictures').append(make('h2', {}, subnet.title), legend(subnet), subnet.picture);
}

// ---- A node's details ----

function noteLines(node, wanted) {
    return node.notes.filter(({port}) => wanted(port)).map(({note}) =>
        make('p', {className: note.bad ? 'bad' : ''}, note.text, note.next && `. ${note.next}`));
}

function portDetails(node, port) {
    const row = (name, value, className = 'number') =>
        value && make('tr', {}, make('td', {}, name), make('td', {className}, value));
    // Counters are written without their zeros, and in quotes, since they may pass 53 bits.
    const counters = port.counters ? sweep.counterSets[port.counters[0]].map(index => row(
        sweep.counters[index], BigInt(port.counters[1]?.[index] ?? 0).toLocaleString('en'))) : [];
    return make('tr', {className: 'more'}, make('td', {colSpan: 4},
        noteLines(node, number => number === port.number),
        make('table', {}, row('Port GUID', port.guid), row('LID', port.lid && String(port.lid)),
             row('Supports', sweep.words[port.best]), counters),
        !port.counters && make('p', {className: 'quiet'}, 'Its counters were not read.')));
}

function portRow(node, port, chosen) {
    const bad = node.notes.some(each => each.note.bad && each.port === port.number);
    const row = make('tr', {className: `port${bad ? ' bad' : ''}${chosen ? ' chosen' : ''}`},
        make('td', {}, linkTo(node, port.number, String(port.number))),
        make('td', {className: 'short'}, sweep.words[port.state]),
        make('td', {className: 'short'}, sweep.words[port.rate]),
        make('td', {}, port.peer && linkTo(port.peer, port.peerPort, `${port.peer.name} [${port.peerPort}]`)));
    row.onclick = ({target}) => target.href || (location.hash = node.key + (chosen ? '' : '/' + port.number));
    return chosen ? [row, portDetails(node, port)] : row;
}

function showChosen(scroll) {
    const [subnet, guid, number] = location.hash.slice(1).split('/');
    const node = nodeByKey.get(keyOf(subnet, guid));
    if (!node)
        return;
    const lids = node.ports.map(port => port.lid).filter(Boolean).join(', ');
    byId('details').replaceChildren(make('div', {},
        make('h2', {}, node.name),
        make('p', {className: 'quiet'}, `${node.type}, ${node.guid}${lids && ', LID ' + lids}`),
        node.description !== node.name && make('p', {className: 'quiet'}, node.description),
        noteLines(node, port => !port),
        make('table', {}, make('tr', {}, ['Port', 'State', 'Rate', 'Cabled to'].map(text => make('th', {}, text))),
             node.ports.filter(port => port.number).flatMap(port => portRow(node, port, port.number === +number)))));

    document.querySelectorAll('.picture .chosen').forEach(each => each.classList.remove('chosen'));
    sweep.subnets.forEach(each => each.chosen.replaceChildren());
    node.tiles?.forEach(tile => tile.classList.add('chosen'));
    if (node.type === 'switch')
        node.subnet.chosen.append(...node.ports.filter(port => port.peer?.type === 'switch').map(port =>
            lineBetween(node.subnet, node.tiles[0], port.peer.tiles[0], {class: 'chosen'})));
    if (scroll) {
        node.tiles?.[0].scrollIntoView({block: 'nearest'});
        document.querySelector('tr.more')?.scrollIntoView({block: 'nearest'});
    }
}

// ---- Search ----

// The nodes that have the text as a whole name or a LID come first.
function findNodes(typed) {
    const text = typed.trim().toLowerCase();
    const lid = Number(text.match(/^(?:lid[: ]*)?(\d+|0x[0-9a-f]{1,4})$/)?.[1]);
    const hex = text.replace(/^0x|:/g, '');
    const isGuid = /^[0-9a-f]{5,16}$/.test(hex);
    const exact = [], partly = [];
    for (const node of text ? nodes : []) {
        node.text ??= `${node.name}\n${node.description}`.toLowerCase();
        if (node.text.startsWith(text + '\n') || (lid && node.ports.some(port => port.lid === lid)))
            exact.push(node);
        else if (node.text.includes(text) ||
                 (isGuid && [node, ...node.ports].some(({guid}) => guid && guid.includes(hex))))
            partly.push(node);
    }
    return [...exact, ...partly.sort((a, b) => byName(a.name, b.name))];
}

function search() {
    const found = findNodes(byId('search').value);
    document.querySelectorAll('.picture .hit').forEach(tile => tile.classList.remove('hit'));
    found.forEach(node => node.tiles?.forEach(tile => tile.classList.add('hit')));
    byId('found').replaceChildren(make('div', {},
        byId('search').value.trim() && make('p', {className: 'quiet'}, `${count(found.length, 'node', 'nodes')} found`),
        found.slice(0, MOST_FOUND).map(node => make('p', {}, linkTo(node),
            make('span', {className: 'quiet'}, ` ${node.guid}`)))));
}

showVerdict();
sweep.subnets.forEach(drawSubnet);
sweep.subnets.forEach(drawLines);
showChosen(true);
onhashchange = () => showChosen(true);
onresize = () => {
    sweep.subnets.forEach(drawLines);
    showChosen(false);
};
byId('search').oninput = search;
byId('search').onkeydown = ({key}) => key === 'Enter' && byId('found').querySelector('a')?.click();
