// The Attention tab.

function attentionTab() {}
