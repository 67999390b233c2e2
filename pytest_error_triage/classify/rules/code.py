"""Failed assertions, and simple mistakes in code and tests."""

from pytest_error_triage.classify.rules.spec import RuleSpec, Tier
from pytest_error_triage.model import ErrorType

ASSERTION = (
    r"^(E +)?assert \S|\bDID NOT (RAISE|WARN)|\bassertion (`[^\n]{1,80}` |'…' )?failed"
    r"|\bAssertion [`'][^\n]{1,200}' failed|\bexpect\(\w{1,30}(\.fn\(\))?\)\.\w|\bERR_ASSERTION\b"
    r"|\bexpected:? ?[<\[][^\n]{0,200} but (was|found)|^\s{0,20}Error Trace:"
    r"|^\s{0,20}expected ?:[^\n]{0,200}\n\s{0,20}(but was|actual|received|got|but) ?:"
    r"|\bgot:? [^\n]{1,120}[,; ] ?want(ed)?\b|\bwant(ed)?:? [^\n]{1,120}[,; ] ?got\b"
    r"|[,;] want(ed)?:? \S|…:\d+: [^\n]{0,200}\bexpected\b[^\n]{0,120}\bgot\b"
    r"|\(-want,? \+got\)|\(-got,? \+want\)|\bAssert\.\w{1,20}(\(\) Failure| failed)"
    r"|\bexpected [^\n]{1,120} to (deeply |strictly )?(equal|have been called|throw|match"
    r"|include)\b"
    r"|Expected equality of these values|^#\s{1,20}(Failed test\b|expected: )"
    r"|Failed asserting that|Wanted but not invoked|did not panic as expected|断言失败"
    r"|\bassert_(eq|ne)!? failed|Regex pattern did not match|\bto be thrown, but "
    r"|snapshots? (failed|does not match)|アサーション(に|が)?失敗|, wantErr "
    r"|\bexpect\((locator|page)\)|\bNot equal: *$"
    r"|\bexpected (\w+ ){0,3}\W?[1-5]\d\d\b[^\n]{0,60}\b(got|but was|received)\b"
    r"|Unexpected exception( type thrown)?, expected|^\s{0,20}Expecting (actual|code|value)?:?$"
    r"|^Expected( \w+)?: [^\n]{0,200}\n+\s{0,20}Received( \w+)?: |Timed out retrying after"
    r"|^expected\b[^\n]{1,160}\b(but|got|to be (thrown|raised))\b|^Expected to (throw|raise|reject)"
    r"|^…:\d+: [^\n]{0,80}\bshould (be|have|not|return)\b"
    r"|\bgot:? [^\n:]{1,60}[,;] expected\b|^…:\d+: [^\n]{0,80}\b(expected|should|wanted) \w"
    r"|\[XPASS\(strict\)\]|(unwrap|expect)_err\S{0,3} on an "
    r"|^…:\d+: (wrong|incorrect|bad|unexpected) (status|response|result|value|number)"
    r"|Received promise (resolved|rejected) instead|Received function did not throw"
    r"|(期望|预期|应该)抛出|期待値 ?[:：]"
    r"|与(预期|期望)不(符|一致)|(スロー|送出)されませんでした"
)
COMPILE_ERROR = (
    r"\berror TS\d{4,5}\b|\bTS\d{4,5}: |\berror\[E\d{4}\]|\berror (CS|C|LNK|BC|FS)\d{4}\b"
    r"|:\d{1,9}(:\d{1,9})?: (fatal )?(error|错误|エラー) ?[:：]|error: could not compile"
    r"|^(vet: )?(…|\S{1,200}\.go):\d{1,9}:\d{1,9}: |(^|\d: )undefined: \w|\[build failed\]"
    r"|cannot find symbol|找不到符号|シンボルを見つけられません|COMPILATION ERROR ?:|:\[\d+,\d+\] "
    r"|undefined reference to|Unresolved reference|Compilation failure|\bsyntax-error\b"
    r"|^\[error\] …:\d+:\d+: "
    r"|Property '…' does not exist on type|Cannot find name '"
    r"|incompatible types: |is not assignable to (type|parameter)|Failed to compile\b"
    r"|(declared|imported) (and|but) not used|undefined \(type \S+ has no field or method"
    r"|^\s{0,9}\d+:\d+ +error  |\.pyi?:\d+:\d+: [A-Z]{1,4}\d{3,4}\b|error: cannot find \w+ '…' in"
    r"|error: aborting due to|程序包\S{1,100}不存在|\bpackage [\w.]{1,100} does not exist"
    r"|was not declared in this scope|undeclared (identifier|\(first use)|\bunreported exception"
    r"|パッケージ\S{1,100}は存在しません|名前空間の名前 \S{1,60} が見つかり"
    r"|未能找到类型或命名空间|(不存在|找不到)(名称|属性)"
    r"|プロパティ \S{1,60} は型 \S{1,60} に存在しません"
)

_CORRECT = "Correct {code}: {message}."
_NONE = "Handle the {none}{at}, or find where it comes from: {message}. | "
_CODE_ERROR = RuleSpec("code-error", ErrorType.VALIDATION, "{error}", "", tier=Tier.CERTAIN)

SPECS = (
    RuleSpec(
        "pytest-timeout",
        ErrorType.TRANSIENT,
        "hung for {subject} s | hung until pytest-timeout stopped it",
        "Find what {code} waits for, or raise the test's timeout.",
        codes="pytest-timeout",
        tier=Tier.REFINED,
        refined=(("", r"\ATimeout \(?>[\d.]+s(\) from pytest-timeout|$)|^\++ Timeout \++$"),),
        subject=r">([\d.]+?)(?:\.0)?s",
    ),
    RuleSpec(
        "assertion",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the code or the expectation{at}: {message}.",
        types="AssertionError Failed DocTestFailure AssertionFailedError ComparisonFailure"
        " MultipleFailuresError JestAssertionError AssertionException AssertFailedException"
        " ExpectationNotMetError ExpectationFailedException ArgumentsAreDifferent",
        codes="reported:assert",
        says=ASSERTION,
        tier=Tier.CERTAIN,
        keywords=r"assertion error|\btests? failed|测试失败|測試失敗|テスト(に|が)?失敗",
    ),
    RuleSpec(
        "compile-error",
        ErrorType.VALIDATION,
        "{message}",
        _CORRECT,
        types="CompileError CompilationFailureException CompilationFailedException TSError",
        codes="reported:compiler",
        says=COMPILE_ERROR,
        tier=Tier.CERTAIN,
        keywords=r"compilation (failed|error)|compile error|编译(失败|错误)"
        r"|コンパイル(エラー|に失敗)",
    ),
    RuleSpec(
        "syntax-error",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the syntax{at}: {message}.",
        types="SyntaxError IndentationError TabError TemplateSyntaxError",
        tier=Tier.CERTAIN,
        keywords=r"syntax error|invalid syntax|语法错误|語法錯誤|構文エラー",
    ),
    RuleSpec(
        "module-missing",
        ErrorType.VALIDATION,
        "no module named '{subject}' | {message}",
        "Install the package that provides {subject}, or correct the import. | " + _CORRECT,
        types="ModuleNotFoundError PackageNotFoundError DistributionNotFound"
        " ClassNotFoundException NoClassDefFoundError",
        codes="MODULE_NOT_FOUND ERR_MODULE_NOT_FOUND",
        says=r"No module named |Cannot find (module|package) ['\"]|Module not found: "
        r"|no required module provides package|Failed to resolve import"
        r"|找不到模块 ?['…]|モジュール '…' (またはそれに|が見つかりません)",
        tier=Tier.CERTAIN,
        subject=r"(?:named|find module|find package|resolve|resolve import|provides package)"
        r" ['\"]?([\w@./-]+)",
    ),
    RuleSpec(
        "name-clash",
        ErrorType.VALIDATION,
        "{subject} has the same module name | two files have one module name",
        "Rename this file or {subject}, give their folders an __init__.py, or use"
        " --import-mode=importlib. If the file has only moved, delete __pycache__."
        " | Give the two files different names, or give their folders an __init__.py.",
        types="ImportPathMismatchError",
        says=r"^import file mismatch:",
        tier=Tier.REFINED,
        subject=r"__file__ attribute:\s+(.+)|\A\('[\w.]+', '([^']+)'",
    ),
    RuleSpec(
        "import-error",
        ErrorType.VALIDATION,
        "cannot import name '{subject}' | {message}",
        "Correct the import{at}: {message}.",
        types="ImportError",
        says=r"cannot import name |does not provide an export named",
        tier=Tier.CERTAIN,
        keywords=r"import error|导入(错误|失败)|インポートエラー",
        subject=r"cannot import name '?(\w+)",
    ),
    RuleSpec(
        "name-undefined",
        ErrorType.VALIDATION,
        "{message}",
        "Define or import {subject} in {code}. | " + _CORRECT,
        types="NameError UnboundLocalError ReferenceError",
        says=r"\bname '…' is not defined",
        tier=Tier.CERTAIN,
        subject=r"(?:name|variable) '(\w+)'|^(\w+) is not defined",
    ),
    RuleSpec(
        "fixture-missing",
        ErrorType.VALIDATION,
        "{message}",
        "Define the fixture {subject}, or install the plugin that provides it. | " + _CORRECT,
        types="FixtureLookupError",
        says=r"\bfixture '…' not found|recursive dependency involving fixture|ScopeMismatch: ",
        tier=Tier.CERTAIN,
        subject=r"fixture '(\w+)' not found",
    ),
    RuleSpec(
        "attribute-missing",
        ErrorType.VALIDATION,
        "{message}",
        _NONE + "Correct the name {subject}{at}, or define it: {message}. | " + _CORRECT,
        types="AttributeError NoMethodError NoSuchMethodError NoSuchMethodException"
        " NoSuchFieldError FrozenInstanceError",
        says=r"has no attribute |does not have the attribute |undefined method ",
        tier=Tier.CERTAIN,
        subject=r"attribute '(\w+)'",
    ),
    RuleSpec(
        "type-error",
        ErrorType.VALIDATION,
        "{message}",
        _NONE + "Correct the call or the types{at}: {message}.",
        types="TypeError ClassCastException InvalidCastException",
        says=r"unexpected keyword argument|required (positional|keyword-only) argument"
        r"|object is not (callable|subscriptable|iterable)|\w is not a (function|constructor)\b"
        r"|unsupported operand type|Cannot read propert(y|ies) ",
        tier=Tier.CERTAIN,
        keywords=r"\btype error|类型错误|類型錯誤|型エラー",
    ),
    RuleSpec(
        "key-missing",
        ErrorType.VALIDATION,
        "{error}",
        "Supply the key {message}, or correct the lookup{at}.",
        types="KeyError KeyNotFoundException",
        tier=Tier.CERTAIN,
        says=r"关键字不在字典中|キー[^\n。]{0,8}ディレクトリ内に存在しません",
    ),
    _CODE_ERROR._replace(
        next_step="Check the length before the lookup{at}: {message}.",
        types="IndexError *OutOfBoundsException",
        says=r"index out of (range|bounds)",
    ),
    _CODE_ERROR._replace(
        next_step="Guard the division{at} against a divisor of zero.",
        types="ZeroDivisionError",
        says=r"divi(de|sion) by zero",
    ),
    _CODE_ERROR._replace(
        next_step="Fix the {name}{at}: {said}. | Fix the {name}{at}.",
        types="OverflowError RecursionError NotImplementedError"
        " StopIteration UnicodeError UnicodeDecodeError UnicodeEncodeError RangeError"
        " NullPointerException NullReferenceException ArithmeticException"
        " NumberFormatException StackOverflowError ConcurrentModificationException",
        says=r"nil pointer dereference|assignment to entry in nil map"
        r"|all goroutines are asleep|WARNING: DATA RACE|concurrent map (writes|read)"
        r"|attempt to \w+ with overflow|on a ('…'|`None`) value$",
    ),
    RuleSpec(
        "warning",
        ErrorType.VALIDATION,
        "{subject} warns: {message} | {error}",
        "Deal with the warning that {subject} gives{at}, or filter it: {message}."
        " | Deal with the warning from {code}, or filter it: {message}.",
        types="Warning *Warning",
        tier=Tier.CERTAIN,
    ),
    RuleSpec(
        "crash",
        ErrorType.VALIDATION,
        "{subject} crashed | the process crashed",
        "Run it alone with `python -X faulthandler` to see where it dies: {message}.",
        says=r"worker '[^'\n]{1,20}' crashed while running|Segmentation fault|\bSIGSEGV\b"
        r"|Fatal Python error|core dumped",
        tier=Tier.CERTAIN,
        subject=r"(worker '\w+') crashed",
    ),
    RuleSpec(
        "misuse",
        ErrorType.VALIDATION,
        "{message}",
        _CORRECT,
        types="MissingSchema InvalidSchema InvalidURL UnsupportedProtocol LocalProtocolError"
        " LocationValueError InvalidHeader TooManyRedirects MissingGreenlet DetachedInstanceError"
        " SynchronousOnlyOperation TransactionManagementError NoReverseMatch UsageError"
        " InvalidSelectorException AppRegistryNotReady NoMockAddress SocketBlockedError"
        " SocketConnectBlockedError CannotOverwriteExistingCassetteException InvalidSpecError"
        " InvalidProxyConfigurationError TimeoutStateError ResponseNotChunked"
        " FrameTooLargeError ConnectionWrongStateError InvalidStateError BackendUnavailable"
        " MockitoException UnnecessaryStubbingException *MockedAssertionError",
        codes="EBADF ERR_INVALID_ARG_TYPE ERR_INVALID_URL ERR_REQUIRE_ESM",
        says=r"event loop is (closed|already running)|no running event loop"
        r"|a different (event )?loop|(Timeout|Timeout context manager) should be used inside a task"
        r"|was never awaited|Working outside of \w+ context"
        r"|does not support the (asynchronous )?context manager"
        r"|(operation on|operate on) (a )?closed |client has been closed|Session is closed"
        r"|Database access not allowed|strict mode violation|is not a valid selector"
        r"|can only be used in that same thread|No (connection adapters|scheme supplied)"
        r"|unsupported protocol scheme|unrecognized arguments|unknown (flag|option)\b"
        r"|no such option|unrecognized option|Illegal header value"
        r"|not found in \S{1,12} configuration option|Unknown config option|\bsubstring not found"
        r"|not found in axis|message larger than max|message too big|Failed to parse: "
        r"|No qualifying bean|(async|await)\w* [^\n]{0,40}not natively supported"
        r"|called directly\. Fixtures are not"
        r"|cannot perform operation: another operation|Commands out of sync|invalid URL\b"
        r"|No match for request|\bnot mocked\b|\(no (name"
        r"|match) [^\n]{0,300}in any of|flag redefined"
        r"|Task got bad yield|Timeout has (already|not) been entered|TaskGroup [^\n]{0,200}shutting"
        r"|Connector is closed|to a closed pool|reuse socket after|consumed request body"
        r"|received invalid connection|Must call \S{1,40} first",
        refined=(("", r"Connection refused by Responses|No response can be found for"),),
    ),
    RuleSpec(
        "element-missing",
        ErrorType.VALIDATION,
        "{message}",
        "Correct the selector or the page behind {code}: {message}.",
        types="NoSuchElementException ElementNotInteractableException JavascriptException"
        " NoSuchFrameException NoAlertPresentException",
        says=r"no such element: |Unable to locate element|Unable to find an element"
        r"|Unable to find (role=|an accessible element|a label with)",
    ),
)
