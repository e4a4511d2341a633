" Written by editors/make_syntax.py from the compiler's tables. Do not edit.
if exists("b:current_syntax") | finish | endif
scriptencoding utf-8
syntax case ignore
syntax iskeyword @,48-57,_,.,192-214,216-255
syntax match dlNumber /\v<%(\d+%(_\d+)*%(\.\d*)?|\.\d+)%(e[+-]?\d+)?>/
syntax match dlNumber /\v<\d+%(%(x|\s*×\s*)\d+)+>/
syntax match dlKeyword /\v<_*%(a_*n_*d|e_*l_*s_*e|f_*o_*r|i_*f|i_*n|n_*o_*t|o_*r|r_*e_*p_*e_*a_*t)_*>/
syntax match dlLayer /\v<_*%(a_*d_*d|a_*s_*s_*e_*q_*u_*e_*n_*c_*e|a_*t_*t_*e_*n_*d|a_*t_*t_*e_*n_*t_*i_*o_*n|a_*v_*g_*p_*o_*o_*l|b_*a_*t_*c_*h_*n_*o_*r_*m|c_*l_*a_*s_*s_*t_*o_*k_*e_*n|c_*l_*i_*p|c_*o_*n_*c_*a_*t|c_*o_*n_*v|c_*o_*n_*v_*t_*r_*a_*n_*s_*p_*o_*s_*e|c_*r_*o_*p|d_*e_*n_*s_*e|d_*r_*o_*p_*o_*u_*t|e_*l_*u|e_*m_*b_*e_*d_*d_*i_*n_*g|e_*x_*p|f_*l_*a_*t_*t_*e_*n|g_*e_*l_*u|g_*l_*o_*b_*a_*l_*a_*v_*g_*p_*o_*o_*l|g_*l_*o_*b_*a_*l_*m_*a_*x_*p_*o_*o_*l|g_*r_*o_*u_*p_*n_*o_*r_*m|g_*r_*u|h_*a_*r_*d_*s_*i_*g_*m_*o_*i_*d|h_*a_*r_*d_*s_*w_*i_*s_*h|i_*d_*e_*n_*t_*i_*t_*y|i_*m_*a_*g_*e|l_*a_*y_*e_*r_*n_*o_*r_*m|l_*e_*a_*k_*y_*r_*e_*l_*u|l_*o_*g_*s_*o_*f_*t_*m_*a_*x|l_*r_*n|l_*s_*t_*m|m_*a_*x_*p_*o_*o_*l|m_*u_*l|n_*o_*r_*m_*a_*l_*i_*z_*e|p_*a_*d|p_*a_*r_*t|p_*e_*r_*m_*u_*t_*e|p_*i_*x_*e_*l_*s_*h_*u_*f_*f_*l_*e|p_*o_*s_*i_*t_*i_*o_*n_*s|p_*r_*e_*l_*u|p_*y_*r_*a_*m_*i_*d|r_*a_*n_*d_*o_*m_*f_*l_*i_*p|r_*a_*n_*d_*o_*m_*s_*h_*i_*f_*t|r_*e_*l_*u|r_*e_*l_*u_*6|r_*e_*s_*c_*a_*l_*e|r_*e_*s_*h_*a_*p_*e|r_*m_*s_*n_*o_*r_*m|r_*n_*n|r_*o_*t_*a_*r_*y|s_*c_*a_*l_*e|s_*e_*q_*u_*e_*n_*c_*e|s_*h_*i_*f_*t|s_*i_*g_*m_*o_*i_*d|s_*i_*l_*u|s_*o_*f_*t_*m_*a_*x|s_*o_*f_*t_*p_*l_*u_*s|t_*a_*k_*e|t_*a_*n_*h|t_*e_*n_*s_*o_*r|t_*o_*k_*e_*n_*t_*y_*p_*e|t_*o_*k_*e_*n_*s|u_*n_*e_*m_*b_*e_*d|u_*p_*s_*a_*m_*p_*l_*e|v_*e_*c_*t_*o_*r)_*>/
syntax match dlFunction /\v<_*%(a_*b_*s|c_*e_*i_*l|f_*l_*o_*o_*r|l_*e_*n|m_*a_*x|m_*i_*n|r_*a_*n_*g_*e|r_*e_*u_*s_*e|r_*o_*u_*n_*d|s_*h_*a_*p_*e|s_*q_*r_*t)_*>/
syntax match dlContext /\v<_*%(c_*h_*a_*n_*n_*e_*l_*s|i_*n_*p_*u_*t)_*>/
syntax match dlConstant /\v<_*%(b_*i_*l_*i_*n_*e_*a_*r|c_*a_*u_*s_*a_*l|e_*d_*g_*e|f_*a_*l_*s_*e|f_*i_*r_*s_*t|g_*r_*a_*y|l_*a_*s_*t|l_*e_*a_*r_*n_*e_*d|l_*l_*a_*m_*a_*3|n_*e_*a_*r_*e_*s_*t|r_*e_*f_*l_*e_*c_*t|r_*g_*b|s_*a_*m_*e|s_*i_*n_*u_*s_*o_*i_*d_*a_*l|t_*r_*u_*e|v_*a_*l_*i_*d|y_*a_*r_*n|z_*e_*r_*o_*s)_*>/
syntax match dlKeyword /\v<_*%(n_*e_*t_*w_*o_*r_*k|b_*l_*o_*c_*k|u_*s_*e|l_*e_*t|i_*n_*p_*u_*t|o_*u_*t_*p_*u_*t)_*>\ze\s+%(<_*%(i_*f|e_*l_*s_*e)_*>)@!\k/
syntax match dlArgument /\v<\k+\ze\s*\=\=@!/
syntax match dlDefinition /\v%(<_*%(n_*e_*t_*w_*o_*r_*k)_*>\s+)@40<=<\k+/
syntax match dlDefinition /\v%(<_*%(b_*l_*o_*c_*k)_*>\s+)@40<=<\k+/
syntax match dlModule /\v%(<_*%(u_*s_*e)_*>\s+)@40<=<\k+/
syntax match dlName /\v%(<_*%(l_*e_*t)_*>\s+)@40<=<\k+/
syntax match dlLabel /\v<\k+\ze\s*:/
syntax match dlArrow /\v-\>|→/
syntax match dlComment /\v#.*/
highlight default link dlArgument Identifier
highlight default link dlArrow Operator
highlight default link dlComment Comment
highlight default link dlConstant Constant
highlight default link dlContext Special
highlight default link dlDefinition Type
highlight default link dlFunction Function
highlight default link dlKeyword Statement
highlight default link dlLabel Label
highlight default link dlLayer Function
highlight default link dlModule Include
highlight default link dlNumber Number
let b:current_syntax = "dl"
