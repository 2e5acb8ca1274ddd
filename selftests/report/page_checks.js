// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Uses the page as an operator would, and leaves a line for each check in an element of its own.
'use strict';

(async () => {
    const lines = [];
    const check = (name, passed) => lines.push(`verdict ${passed ? 0 : 1} ${name}`);
    const all = selector => [...document.querySelectorAll(selector)];
    const text = selector => document.querySelector(selector)?.textContent ?? '';
    const topOf = selector => document.querySelector(selector).getBoundingClientRect().top;
    const click = element => new Promise(resolve => {
        addEventListener('hashchange', resolve, {once: true});
        element.click();
    });
    const find = typed => {
        const input = document.getElementById('search');
        input.value = typed;
        input.dispatchEvent(new Event('input'));
        return all('#found a').map(link => link.textContent);
    };

    check('the verdict counts the problems', text('h1') === '2 problems found');
    check('they come before the picture', topOf('#problems li') < topOf('.picture'));
    check('the picture has its tiers, leaves lowest',
          all('.tier h3').map(title => title.textContent).join().match(/^Tier \d.*,Leaves: \d+ switches$/));
    check('each host has a cell, and no aggregation node does', all('.hosts i').length === expected.hosts);
    check('the bad link and the missing one are marked',
          all('path.bad').length === 2 && all('path.gone').length === 1);
    check('nothing is wider than the window', document.documentElement.scrollWidth <= innerWidth);

    check('search finds a name', find('HOST7')[0] === 'host7' && all('.picture .hit').length > 0);
    check('a GUID', find(expected.guid).join() === 'host7');
    check('and a LID', find(`lid:${expected.lid}`).join() === 'host7');
    await click(all('#found a')[0]);
    check('a result leads to its node', text('#details h2') === 'host7');

    await click(all('#problems a').find(link => link.textContent.includes('SymbolErrorCounter')));
    check('a problem leads to its port and counters',
          text('#details h2') === 'leaf0' && text('tr.more').includes('SymbolErrorCounter77'));
    await click(all('tr.port')[0]);
    check('any other port is a click away', text('tr.more').includes('SymbolErrorCounter0'));
    await click(all('.hosts i')[2]);
    check('so is a host in the picture', text('#details h2') === 'host2');

    check('a name that looks like markup is found', find('onerror').join() === expected.markup);
    await click(all('#found a')[0]);
    check('and stays text', text('#details h2') === expected.markup && !window.ran && !all('img').length);
    check('nothing was fetched', !performance.getEntriesByType('resource').length);

    document.body.replaceChildren(Object.assign(document.createElement('pre'),
                                                {textContent: `\n${lines.join('\n')}\nfinished\n`}));
})();
