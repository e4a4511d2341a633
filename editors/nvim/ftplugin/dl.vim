setlocal commentstring=#\ %s comments=:# expandtab shiftwidth=4
let b:undo_ftplugin = "setlocal commentstring< comments< expandtab< shiftwidth<"
