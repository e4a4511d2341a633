// The Gates tab.

function gatesTab() {}
