"""A language model's refusal of an input that is longer than its window."""

from pytest_error_triage.classify.rules.spec import RuleSpec
from pytest_error_triage.model import ErrorType

_INPUT = r"\b(prompts?|inputs?|conversation|context|messages|chat history)"
_GAP = r"[^\n.]{0,60}"

SPECS = (
    RuleSpec(
        "context-overflow",
        ErrorType.CONTEXT,
        "prompt has {tokens} tokens, limit {limit} | prompt is over the limit of {limit} tokens"
        " | prompt is too long for the model",
        "Shorten the prompt by at least {excess} tokens. | Shorten the prompt to {limit} tokens."
        " | Shorten the prompt that {code} sends.",
        types="ContextWindowExceededError ContextWindowExceeded ContextLengthExceededError"
        " ContextLengthExceeded ContextOverflowError ContextWindowOverflowException"
        " ContextWindowOverflowError PromptTooLongError ExceededContextWindowSize"
        " LLMContextLengthExceededError LLMContextLengthExceededException",
        codes="context_length_exceeded exceed_context_size_error context_window_exceeded"
        " model_context_window_exceeded prompt_too_long model_max_prompt_tokens_exceeded"
        " context_too_large tokens_limit_reached input_too_long max_tokens_per_request"
        " context_exceeded",
        says=r"maximum (context|prompt) (length|window|size)"
        r"|model's (max(imum)? )?context (len|lim|win)|prompt is too (long|large|big)"
        r"|input is too (long|large)|Prompt exceeds max"
        rf"|(exceed\w*|(longer|larger|greater|more) than|overflows?|beyond|too \w+ for){_GAP}"
        r"\bcontext[ _-](window|length|size|limit)"
        r"|context[ _-](window|length|size|limit) (is |was |has been )?(exceed|overflow|full"
        r"|reached)"
        rf"|(exceed\w*|(longer|larger|greater) than){_GAP} (model|sequence|input|prompt) length"
        rf"|exceed\w*{_GAP}\bmax_(model_len|prompt_tokens|seq_len|input_len|input_tok|position_emb)"
        rf"|{_INPUT}[ _]token(s| count| length)?\b{_GAP}(exceed|too (long|large)|is over|more than)"
        rf"|{_INPUT} (length|size)\b{_GAP}exceed{_GAP}(max|limit|token)"
        rf"|{_INPUT}\b{_GAP}(exceed|too long|too large){_GAP}\btokens?\b"
        rf"|{_INPUT}\b{_GAP}\d\)? tokens\)?{_GAP}(exceed|too long|too large|longer than)"
        r"|Range of input length should be|total length of all messages is too long"
        r"|reduce the length of (the|your) (messages|prompt|input)|Too many input tokens"
        r"|tokens \+ \S{1,20} must be <=|must have less than \d+ tokens|exceeded model token limit"
        r"|too (large|long) for (the |this )?model|tokens\b[^\n.]{0,40} exceeds? max message tokens"
        r"|too many tokens: |total number of tokens[^\n]{0,100}exceed|\bn_keep\b[^\n]{0,20}n_ctx"
        r"|exceeds? (the )?n_ctx"
        r"|when context (the )?overflows|Request body too large for \S+ model|conversation too long"
        r"|上下文(长度|窗口)?(超过|超出|过长|溢出)"
        r"|超(过|出)[^\n。]{0,16}(上下文|最大token|最大输入)"
        r"|(输入|提示词|prompt) ?(长度|内容|文本)?(过长|超长|太长|超过|超出)"
        r"|コンテキスト[^\n。]{0,16}超え|(プロンプト|入力)が長すぎ"
        r"|トークン数?[^\n。]{0,12}(超え|超過)"
        r"|\btokens\b[^\n.]{0,30}(more than|exceeds?) (the )?(model's )?max(imum|_new)?[ _]tokens"
        r"|model('s)? max(imum)? (length|tokens?) (is )?exceeded|Input length of \w+ is \d"
        r"|\d[^\n.]{0,60}model (only |can only )?(supports|accepts|allows|handles?)( up to"
        r"| at most)? \d|Reduce the (input|prompt) (token|length|size)"
        r"|(prompt|input|request)\b[^\n]{0,60}exceed[^\n.]{0,30}\btoken limit"
        r"|max(imum)? input tokens"
        r"|\d tokens\b[^\n.]{0,40}(exceeds?|over|above) [^\n.]{0,24}(limit|maximum)"
        r"|\btokens? > \d+ max|(prompt|input) (is )?too long[^\n]{0,40}(\d tokens|context|model)"
        r"|context (is )?too (long|large)|超(过|出)了?[^\n。]{0,8}模型[^\n。]{0,12}(长度|限制|上限)"
        r"|tokens? ?(数量?|长度|总数)?(超限|超过|超出)|(对话|上下文)(内容|历史)?(太长|过长)"
        r"|コンテキスト(長|ウィンドウ)[^\n。]{0,12}(超過|上限)|prompt too (long|large)"
        r"|input too long|上下文超限|Too many tokens in|message you submitted was too long"
        r"|\btoken (length|count|size|budget)\b[^\n.]{0,40}(exceed|too (long|large|high))"
        r"|\d tokens\b[^\n]{0,40}(more|greater|larger|longer) than [^\n.]{0,24}\d"
        r"|available context size|(not|n't) fit [^\n.]{0,30}context"
        r"|(larger|longer|bigger) than [^\n.]{0,20}model can"
        r"|maximum input length is \d+ tokens|Sequence length \(?\d+\)? (is longer|exceeds)"
        r"|(输入|上下文|prompt) ?(的 ?)?(长度|tokens? ?(总?数量?)?)[^\n。]{0,8}(超限|超[过出长]"
        r"|大于|过长)"
        r"|exceed the max(imum)? number of tokens|(入力|プロンプトの?)トークン数?が多すぎ"
        r"|tokens? ?(总?数量?)?[过太]多",
        keywords=r"token limit|context length|max tokens|上下文超限|prompt too long|input too long"
        r"|context window|context overflow|too many tokens"
        r"|\d tokens\b[^\n]{0,50}\b(max(imum)?|limit)\b[^\n.]{0,16}\d"
        r"|\b(max(imum)?|limit)\b[^\n]{0,50}\d tokens\b"
        r"|(shorten|truncate|reduce) (the|your) (prompt|conversation)"
        # Providers word it in endless ways, but two of tokens, an excess and the model are there.
        r"|(?<!output )(?<!completion )(?<!max )\btokens\b[^\n.]{0,40}\b(exceed"
        r"|too (long|large|many))"
        r"|\b(exceed\w*|too (long|large|big) for|over)\b[^\n.]{0,30}"
        r"\bmodel('s)? (max(imum)? )?(context|window|len|input|capacity)"
        r"|\bprompt\b[^\n]{0,40}\d tokens\b[^\n]{0,50}\b(window|only|allow)"
        r"|\b(input|prompt|context|conversation) (length |size )?(is )?too (long|large)"
        r"|\bcontext is full|message exceeds the length limit|对话(长度)?已?(达到|超[过出])"
        r"|コンテキスト[^\n。]{0,12}(上限|超過)"
        r"|\b(input|prompt) (is longer than|exceeds) [^\n.]{0,16}model"
        r"|\b(chat|conversation) history (is )?too long|too long\W{1,3}\d+ tokens"
        r"|max(imum)? (question|prompt) length exceeded|(会話|チャット履歴)が長すぎ",
        unless=r"tokens[ _-]per[ _-](min|hour|day)|\bTP[MD]\b|(the|your|token|minute) rate limit"
        r"|tokens, please wait|too long for (field|column)|maximum tokens you requested"
        r"|allowed number of output tokens|supports at most \d+ completion"
        r"|(tokens|length|window) must be (positive|at least|greater|an? )|derived max_model_len"
        r"|for (the )?(buffer|field|column)|stored in KV cache"
        r"|max tokens must be|maximum output|too long \(max\w* \d+ char",
        general_types="*ContextLength*Error *ContextWindow*Error *TokenLimit*Error *PromptTooLong*",
    ),
)
