// The Next token tab.

function nextTokenTab() {}
